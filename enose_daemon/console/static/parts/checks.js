// What came of a daily check.
import { get } from "../base/daemon.js";
import { h, tag } from "../base/dom.js";
import { assayNamed } from "../base/live.js";
import { withUnit } from "../base/words.js";
import { assayLink } from "./assay.js";
import { againstLimit, judged, verdictTag } from "./finding.js";

/** The verdict on a run, if that is a finished check. `holding` says that it still keeps results from being ok. */
export async function checkOf({ id, assay, purpose, state, source }) {
  if (purpose !== "check" || state !== "done" || source !== null) return null;
  const check = await get(`/checks/${id}`);
  const holding = check.verdict === "fail" && (await get("/status", { assay })).failed_check !== null;
  return { ...check, holding };
}

export function checkVerdict(run, check) {
  const again = h("p", h("b", "Next: "), assayLink("check", run.assay, "measure the check again"), ".");
  if (run.state === "running")
    return h("div.verdict.none", h("p.lead", "Measuring"), h("p", "The verdict comes when the test phase ends."));
  if (!check?.verdict || run.excluded) {
    const why = run.excluded ? "This run is excluded." : (check?.reason ?? unfinished(run));
    return h("div.verdict.uncertain", h("p.lead", "No verdict"), h("p", why), again);
  }
  const { unit } = assayNamed(run.assay);
  const calibrate = [
    h("b", "Next: "),
    assayLink("calibrate", run.assay, "calibrate"),
    ". Until then, results are uncertain.",
  ];
  return judged(
    check.verdict,
    check.found !== null &&
      h("p", `The standard of ${withUnit(check.amount, unit)} reads ${withUnit(check.found, unit)}`),
    check.reason && h("p", check.reason),
    againstLimit({ ...check, verdict: check.distance > check.limit ? "fail" : "pass" }),
    check.verdict === "fail" && h("p", check.holding ? calibrate : "It no longer holds results back."),
  );
}

function unfinished({ state, failure }) {
  return { failed: `The run failed: ${failure}.`, cancelled: "The run was cancelled." }[state] ?? "It was imported.";
}

export function briefCheck({ verdict, excluded }) {
  if (excluded) return tag("plain", `excluded: ${verdict ?? "no verdict"}`);
  return verdict ? verdictTag(verdict) : tag("warn", "no verdict");
}
