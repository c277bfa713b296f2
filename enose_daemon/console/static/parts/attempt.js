// One calibration: its outcome, what moved, and where the reference lay before and after.
import { agreed, button } from "../base/controls.js";
import { send } from "../base/daemon.js";
import { facts, h, pageLink, runLinks, tag } from "../base/dom.js";
import { announce } from "../base/messages.js";
import { axis, INK, plot, sensorAxis, short, WARM } from "../base/plot.js";
import { recordLink } from "../base/saving.js";
import { change, listed, moment } from "../base/words.js";
import { severalAssays } from "./assay.js";
import { amongClasses, CROSS, HIGHLIGHT } from "./classmap.js";

const TONES = { accepted: "good", unverified: "warn", forced: "warn", refused: "bad" };
const NAMED = 5;

export function outcomeTag({ outcome }) {
  return tag(TONES[outcome], outcome);
}

/** `open` says that the operator can still insist on it, if it was refused. */
export function attemptView(attempt, open) {
  const { id, run_ids, recognised_before, recognised_after } = attempt;
  const recognised = `${recognised_before} of ${run_ids.length} before${recognised_after === null ? "" : `, ${recognised_after} after`}`;
  return [
    h("div.row.spread", h("h2", `Calibration ${id} `, outcomeTag(attempt)), recordLink("Printable record", id)),
    attempt.outcome === "unverified" ? unverified(attempt) : attempt.objection && objection(attempt, open),
    facts([
      ["When", moment(attempt.at)],
      ["Operator", attempt.operator],
      ["Assay", severalAssays() && attempt.assay],
      ["Reference", attempt.label],
      [
        "Model",
        attempt.model_id
          ? `${attempt.previous_model_id} → ${attempt.model_id}`
          : `${attempt.previous_model_id}, unchanged`,
      ],
      ["Recognised", recognised],
      ["Runs", runLinks(run_ids)],
    ]),
    h("h3", "What moved"),
    movement(attempt.moved),
  ];
}

function unverified({ doubt, next_step }) {
  return h("p.banner.warn", `At the time: ${doubt} `, wayOn(next_step));
}

/** The run that settles a calibration which is in doubt, if one can. */
export function wayOn(step) {
  const sample = pageLink("measure", `Measure a known sample${step?.label ? ` of ${step.label}` : ""}`);
  return step?.action === "confirm" && [sample, ", and confirm its class."];
}

function objection(attempt, open) {
  if (attempt.outcome === "forced")
    return h("p.banner.warn", `The operator insisted, against this objection: ${attempt.objection}`);
  return h(
    "div.verdict.uncertain",
    h("p.lead", "Refused: the model is unchanged"),
    h("p", attempt.objection),
    open && [
      h("p", "Check the vial, and measure the reference again."),
      h(
        "div.row",
        button("Insist", () => insist(attempt), "danger"),
      ),
    ],
  );
}

async function insist({ assay, label, run_ids }) {
  const risk = `If these runs were not of ${label}, later answers will be wrong. The record will say that you insisted, and you can go back.`;
  if (!(await agreed("Calibrate against the objection?", risk, "Calibrate anyway"))) return;
  const done = await send("/calibrate", { assay, runs: run_ids, force: true });
  location.hash = "#calibrate";
  announce(`Model ${done.model_id} is in force.`);
}

function movement(moved) {
  const shares = moved.map((each) => ({ ...each, share: each.moved === null ? null : Math.expm1(each.moved) }));
  const most = shares.filter((each) => each.moved !== null).sort((a, b) => Math.abs(b.moved) - Math.abs(a.moved));
  const uncompared = moved.filter((each) => each.moved === null).map(({ sensor }) => sensor);
  const data = shares.map(({ share }) => share && 100 * share);
  const picture = plot("Change in each sensor's response", {
    type: "bar",
    data: {
      labels: moved.map(({ sensor }) => short(sensor)),
      datasets: [{ label: "Change, %", data, backgroundColor: data.map((value) => (value < 0 ? WARM : INK)) }],
    },
    options: { scales: { x: sensorAxis(moved.length), y: axis("Response, % change") } },
  });
  picture.classList.add("low");
  return [
    picture,
    most.length > 0 &&
      h("p.hint", `Most: ${listed(most.slice(0, NAMED).map((each) => `${each.sensor} ${change(each.share)}`))}`),
    uncompared.length > 0 && h("p.hint", `Not compared, being dead or new: ${listed(uncompared)}`),
  ];
}

export function projectionView({ training, before, after }) {
  return [
    h("h3", "Before and after (PCA)"),
    amongClasses("The reference runs among the training runs, before and after", training, [
      ["Reference before", before, CROSS],
      ["Reference after", after, HIGHLIGHT],
    ]),
    h(
      "p.hint",
      "Dots are training runs. After a good calibration the reference lies nearest its own class. A model that is less sure draws it towards the middle.",
    ),
  ];
}
