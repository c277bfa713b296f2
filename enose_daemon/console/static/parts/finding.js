// What was found of a run or of a sample's replicates, for each kind of assay. Only `ok` gets a result's look.
import { get } from "../base/daemon.js";
import { h, runLink, table, tag } from "../base/dom.js";
import { chance, count, figure, listed, withUnit } from "../base/words.js";

const NO_RESULT = { uncertain: "Uncertain: no result", unknown: "Unknown smell: no result" };
const VERDICTS = { pass: { tone: "good", sign: "✓", word: "Pass" }, fail: { tone: "bad", sign: "✗", word: "Fail" } };
const SENSORS_NAMED = 6;

/** The large panel of a result, with `more` under it. */
export function finding(found, ...more) {
  const reason = found.reason && h("p", found.reason);
  if (found.status !== "ok")
    return h(`div.verdict.${found.status}`, h("p.lead", NO_RESULT[found.status]), reason || null, more);
  if (found.distance !== null) return judged(found.verdict, againstLimit(found), more);
  if (found.amount !== null) return h("div.verdict.amount", estimate(found), more);
  const confidence = h("p", `Confidence ${chance(found.confidence)}`);
  if (!found.verdict) return h("div.verdict.ok", h("p.result", found.label), confidence, reason || null, more);
  const unexpected = found.verdict === "fail" && [", not ", h("bdi", found.expected)];
  const what = h("p.lead", "It is ", h("bdi", found.label), unexpected || ", as expected");
  return judged(found.verdict, what, confidence, reason || null, more);
}

/** The panel of a pass or a fail. */
export function judged(verdict, ...content) {
  const { tone, sign, word } = VERDICTS[verdict];
  return h(`div.verdict.${tone}`, h("p.result", h("span", { "aria-hidden": "true" }, `${sign} `), word), content);
}

export function verdictTag(verdict) {
  return tag(VERDICTS[verdict].tone, VERDICTS[verdict].word);
}

/** For a conformity result or a check. The limit lies in the middle of the bar. */
export function againstLimit({ verdict, distance, limit, deviating_sensors }) {
  const bar = h("progress", { value: distance, max: 2 * limit });
  return [
    h("p", `Distance ${figure(distance)}, ${verdict === "pass" ? "within" : "beyond"} the limit of ${figure(limit)}`),
    h("div.gauge", { "aria-hidden": "true" }, bar, h("small", "limit")),
    deviating_sensors.length > 0 && h("p", `Sensors that deviate: ${listed(deviating_sensors, SENSORS_NAMED)}`),
  ];
}

function estimate({ amount, stated_amount = null, unit, ...found }) {
  const outside = stated_amount < found.low || stated_amount > found.high;
  return [
    h("p.result", withUnit(amount, unit)),
    h("p", `95\u00a0% interval: ${interval({ ...found, unit })}`),
    stated_amount !== null &&
      h("p", `Stated: ${withUnit(stated_amount, unit)}, `, outside ? h("b", "outside it") : "inside it"),
  ];
}

function interval({ low, high, unit }) {
  return `${figure(low)} to ${withUnit(high, unit)}`;
}

/** A result in a line, for a table. What a run's listing does not tell is left out. */
export function briefFinding(found) {
  const { status, verdict, label, expected, distance = null, limit, amount, low = null, unit } = found;
  if (status !== "ok") return [tag("warn", status), found.reason && h("small", found.reason)];
  return [
    verdict && [verdictTag(verdict), " "],
    label,
    amount !== null && withUnit(amount, unit),
    label && expected && verdict === "fail" && h("small", `expected ${expected}`),
    distance !== null && h("small", `distance ${figure(distance)}, limit ${figure(limit)}`),
    low !== null && h("small", interval(found)),
  ];
}

/** The figures of a conformity or quantity result that is not ok, for whoever looks for the cause. */
export function unsureFigures(found) {
  const words = [
    found.distance !== null && `Distance ${figure(found.distance)}, limit ${figure(found.limit)}`,
    found.amount !== null && `Estimate ${withUnit(found.amount, found.unit)}`,
  ].filter(Boolean);
  return words.length > 0 && h("details", h("summary", "Its figures (not a result)"), h("p", words));
}

export function sampleName({ sample_id, lot }) {
  return [sample_id, lot && `lot ${lot}`].filter(Boolean).join(", ");
}

/** The combined result of the sample that a run is of, if that has other runs too. */
export async function combinedOf({ purpose, state, sample_id, lot, assay }) {
  if (purpose !== "sample" || state === "running" || !sample_id) return null;
  const { items } = await get("/samples", { sample_id, lot, assay });
  const sample = items.find((each) => each.lot === lot);
  return sample && sample.replicates.length + sample.excluded_run_ids.length > 1 ? sample : null;
}

export function combined(sample) {
  const { replicates, excluded_run_ids } = sample;
  const rows = [
    ...replicates.map((result) => [runLink(result.run_id), briefFinding(result)]),
    ...excluded_run_ids.map((id) => [runLink(id), tag("plain", "excluded")]),
  ];
  const mend = h("p", h("b", "Next: "), "open its runs, exclude any that went wrong, and measure the sample again.");
  return [
    h("h2", sampleName(sample), replicates.length > 1 && `: ${count(replicates.length, "replicate")} combined`),
    finding(sample, sample.status !== "ok" && mend),
    table("Replicates", ["Run", "Result"], rows),
  ];
}
