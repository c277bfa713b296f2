// What a run smelled of. Only an answer that is sure and final is set as a result.
import { get } from "../base/daemon.js";
import { bars, facts, h, pageLink, runLink, tag } from "../base/dom.js";
import { live } from "../base/live.js";
import { chance, FLAGS, listed, moment } from "../base/words.js";
import { answerForm } from "./questions.js";

const CANDIDATES = 3;
const NO_RESULT = { uncertain: "Uncertain: no result", unknown: "Unknown smell: no result" };
const PAGE_OF = { training: "train", reference: "calibrate" };
const ROLES = {
  training: "was trained on it",
  calibration: "was calibrated with it",
  confirmed: "has learned it with its label",
  observed: "has followed the drift in it, without a label",
};

/** {answer, provenance}: the result that was issued for this very run, and what stands behind its model. */
export async function resultOf(run) {
  const answer = run.predicted_status || awaitsResult(run) ? await get("/predict", { run: run.id }) : null;
  return { answer, provenance: answer && (await get(`/models/${answer.model_id}/provenance`)) };
}

/** Whether the model in force can answer for it. */
export function answerable({ purpose, state, array_id }) {
  return purpose === "sample" && state === "done" && live.status.model?.array_id === array_id;
}

/** A sample from before the first model gets its result when that is first asked for. */
function awaitsResult(run) {
  return !run.predicted_status && run.source === null && answerable(run);
}

/** The runs of a list, each with the result that it awaited. */
export async function withResults(runs) {
  const complete = [];
  for (const run of runs) {
    if (awaitsResult(run)) await get("/predict", { run: run.id });
    complete.push(awaitsResult(run) ? await get(`/runs/${run.id}`) : run);
  }
  return complete;
}

/** A run's issued result in a word, or why it has none. */
export function briefAnswer({ purpose, state, predicted_label, predicted_status }) {
  if (state !== "done") return tag(state === "failed" ? "bad" : "plain", state);
  if (predicted_status === "ok") return predicted_label;
  return predicted_status ? tag("warn", predicted_status) : purpose === "sample" && tag("plain", "not answered");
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
    answer.confirmed_label && h("p", "The operator says it was ", h("b", answer.confirmed_label), "."),
    run.excluded && h("p", "This run is excluded."),
    !sure && nextStep(run, answer),
  );
}

/** A result that an earlier version issued has no `next_step`. */
function nextStep(run, { next_step, calibration_due }) {
  const { action, label } = next_step ?? { action: calibration_due ? "calibrate" : "measure-again" };
  const again = pageLink("measure", "measure the sample again");
  const open = action === "confirm" && run.label === null;
  const step = {
    calibrate: [pageLink("calibrate", "calibrate"), ", then ", again, "."],
    train: [pageLink("train", "train the model"), ", then ", again, "."],
    "measure-again": [again, "."],
    confirm: [
      open && ["if you know what ", runLink(run.id, "this run"), " was, say so here. If not, "],
      pageLink("measure", `measure a known sample${label ? ` of ${label}` : ""}`),
      " and confirm its class.",
    ],
  }[action];
  return h("div.next", h("p", h("b", "Next: "), step), open && answerForm(run));
}

/** What the answer rests on. */
export function grounds(answer, provenance) {
  const rows = answer.candidates
    .slice(0, CANDIDATES)
    .map((each) => [each.label, each.probability, chance(each.probability)]);
  return [
    answer.status === "ok" ? bars(rows) : h("details", h("summary", "Nearest classes (not a result)"), bars(rows)),
    h("p.hint", `Model ${answer.model_id}, ${lastCalibrated(answer, provenance)}`),
  ];
}

/** For a model or a result. Their `calibrated_at` is the training's time until there has been a calibration. */
export function lastCalibrated({ calibrated_at }, { calibration, trained_at }) {
  if (!calibrated_at) return "not calibrated on these sensors";
  if (!calibration) return `trained ${moment(trained_at)}, never calibrated`;
  return `calibrated ${moment(calibrated_at)}${calibration.outcome === "forced" ? ", against an objection" : ""}`;
}

/** A line for each kind of flag that the run has. */
export function faults(run) {
  return Object.entries(FLAGS).map(([kind, words]) => {
    const flagged = run.flags.filter(({ flag }) => flag === kind);
    const sensors = listed(flagged.map(({ sensor }) => sensor).filter(Boolean));
    return flagged.length > 0 && h("p.hint", tag("warn", words), " ", sensors);
  });
}

export function conditions(run) {
  const level = ({ value, unit }) => (value === null ? "not measured" : `${Number(value.toPrecision(4))} ${unit}`);
  return run.conditions.length > 0 && facts(run.conditions.map((each) => [each.name, level(each)]));
}

/** Whether the model in force has learned from a run, from GET /runs/{id}/use. */
export function teaching({ model_id, role, reason }) {
  return role ? `It teaches the model: model ${model_id} ${ROLES[role]}.` : `It does not teach the model: ${reason}.`;
}

function lack(run) {
  const again = [pageLink(PAGE_OF[run.purpose] ?? "measure", "Measure it again"), "."];
  if (run.state === "cancelled") return ["Cancelled: no result", again];
  if (run.state === "failed") return ["Failed: no result", [`Cause: ${run.failure}. `, again]];
  if (run.purpose !== "sample") return [`A ${run.purpose} run`, "Only samples get an answer."];
  if (!live.status.model)
    return ["No model yet", ["The run is kept. ", pageLink("train", "Train a model"), " to get its answer."]];
  if (run.state === "running") return ["Measuring", "The answer comes when the test phase ends."];
  if (answerable(run)) return ["Not answered", "An imported sample gets its answer when you ask for it."];
  const ways = [
    pageLink("train", "Train on runs of its sensors"),
    ", or ",
    pageLink("calibrate", "go back to a model"),
  ];
  return ["No result", ["The model in force is for other sensors than this run's. ", ways, " of them."]];
}
