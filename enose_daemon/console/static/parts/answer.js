// What a run smelled of. Only an answer that is sure and final is set as a result.
import { get } from "../base/daemon.js";
import { bars, h, tag } from "../base/dom.js";
import { live } from "../base/live.js";
import { chance, FLAGS, listed, moment } from "../base/words.js";

const CANDIDATES = 3;
const NO_RESULT = { uncertain: "Uncertain: no result", unknown: "Unknown smell: no result" };

/** The final answer for this very run, or null if it can have none. */
export async function answerFor(run) {
  return answerable(run) ? get("/predict", { run: run.id }) : null;
}

export function answerable({ purpose, state, array_id, predicted_label }) {
  const { model } = live.status;
  return (
    model !== null &&
    purpose === "sample" &&
    state === "done" &&
    (model.array_id === array_id || predicted_label !== null)
  );
}

/** The last answer that was given for a run, in a word. */
export function lastAnswer({ predicted_label, predicted_status }) {
  return predicted_status === "ok" ? predicted_label : predicted_status && tag("warn", predicted_status);
}

export function verdict(run, answer) {
  if (!answer) return h("div.verdict.none", h("p.lead", lack(run)[0]), h("p", lack(run)[1]));
  const sure = answer.status === "ok";
  if (answer.provisional) {
    const guess = sure
      ? ["So far it looks like ", h("bdi", answer.label), ` (${chance(answer.confidence)})`]
      : `So far ${answer.status}`;
    return h(
      "div.verdict.provisional",
      tag("plain", "Provisional"),
      h("p.lead", guess),
      h("p", "The test is still going on, and this may change."),
    );
  }
  return h(
    `div.verdict.${answer.status}`,
    sure
      ? [h("p.result", answer.label), h("p", `Confidence ${chance(answer.confidence)}`)]
      : h("p.lead", NO_RESULT[answer.status]),
    answer.reason && h("p", answer.reason),
    answer.missing_sensors.length > 0 && h("p", `Reached without ${listed(answer.missing_sensors)}.`),
    answer.calibration_due && h("p", "Calibration is due. ", h("a", { href: "#calibrate" }, "Calibrate")),
    answer.confirmed_label && h("p", "The operator says it was ", h("b", answer.confirmed_label), "."),
    run.excluded && h("p", "This run is excluded."),
  );
}

/** What the answer rests on. */
export function grounds(answer) {
  const rows = answer.candidates
    .slice(0, CANDIDATES)
    .map((each) => [each.label, each.probability, chance(each.probability)]);
  const calibrated = answer.calibrated_at
    ? `calibrated ${moment(answer.calibrated_at)}`
    : "not calibrated on these sensors";
  return [
    answer.status === "ok" ? bars(rows) : h("details", h("summary", "Nearest classes (not a result)"), bars(rows)),
    h("p.hint", `Model ${answer.model_id}, ${calibrated}`),
  ];
}

/** A line for each kind of flag that the run has. */
export function faults(run) {
  return Object.entries(FLAGS).map(([kind, words]) => {
    const flagged = run.flags.filter(({ flag }) => flag === kind);
    const sensors = listed(flagged.map(({ sensor }) => sensor).filter(Boolean));
    return flagged.length > 0 && h("p.hint", tag("warn", words), " ", sensors);
  });
}

function lack(run) {
  if (run.state === "cancelled") return ["Cancelled: no result", "Measure it again."];
  if (run.state === "failed") return ["Failed: no result", `Cause: ${run.failure}. Measure it again.`];
  if (run.purpose !== "sample") return [`A ${run.purpose} run`, "It teaches the model, and gets no answer."];
  if (!live.status.model)
    return ["No model yet", ["The run is kept. ", h("a", { href: "#train" }, "Train a model"), " to get its answer."]];
  if (run.state === "running") return ["Measuring", "The answer comes when the test phase ends."];
  return ["No result", "The model in force is for other sensors than this run's."];
}
