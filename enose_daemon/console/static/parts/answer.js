// What a run smelled of. Only an answer that is sure and final is set as a result.
import { get } from "../base/daemon.js";
import { bars, facts, h, runLink, tag } from "../base/dom.js";
import { assayNamed } from "../base/live.js";
import { chance, figure, FLAGS, listed, moment, withUnit } from "../base/words.js";
import { assayLink } from "./assay.js";
import { briefFinding, finding, unsureFigures } from "./finding.js";
import { answerForm } from "./questions.js";

const CANDIDATES = 3;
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
export function answerable({ assay, purpose, state, array_id }) {
  return purpose === "sample" && state === "done" && assayNamed(assay)?.model?.array_id === array_id;
}

/** A sample from before the first model gets its result when that is first asked for. */
function awaitsResult(run) {
  return !run.predicted_status && run.source === null && answerable(run);
}

/** The runs of a list, each with the result that it awaited. */
export async function withResults(runs) {
  const complete = [];
  for (const run of runs) {
    // One that cannot be answered stays so in the list. Its own page says why.
    if (awaitsResult(run)) await get("/predict", { run: run.id }).catch(() => {});
    complete.push(awaitsResult(run) ? await get(`/runs/${run.id}`) : run);
  }
  return complete;
}

/** A run's issued result in a word, or why it has none. */
export function briefAnswer(run) {
  const { purpose, state, predicted_status: status, predicted_label: label, predicted_amount: amount, verdict } = run;
  if (state !== "done") return tag(state === "failed" ? "bad" : "plain", state);
  if (!status) return purpose === "sample" && tag("plain", "not answered");
  return briefFinding({ status, verdict, label, amount, unit: assayNamed(run.assay)?.unit });
}

export function verdict(run, answer) {
  if (!answer) return h("div.verdict.none", h("p.lead", lack(run)[0]), h("p", lack(run)[1]));
  const sure = answer.status === "ok";
  if (answer.provisional) {
    return h(
      "div.verdict.provisional",
      tag("plain", "Provisional"),
      h("p.lead", sure ? guess(answer) : `So far ${answer.status}`),
      h("p", "The test is still going on, and this may change."),
    );
  }
  return finding(
    answer,
    answer.missing_sensors.length > 0 && h("p", `Reached without ${listed(answer.missing_sensors)}.`),
    answer.confirmed_label && h("p", "The operator says it was ", h("b", answer.confirmed_label), "."),
    run.excluded && h("p", "This run is excluded."),
    !sure && nextStep(run, answer),
  );
}

/** It never says pass or fail. */
function guess({ label, confidence, distance, limit, amount, unit }) {
  if (label !== null) return ["So far it looks like ", h("bdi", label), ` (${chance(confidence)})`];
  if (amount !== null) return `So far about ${withUnit(amount, unit)}`;
  return `So far its distance is ${figure(distance)}, and the limit ${figure(limit)}`;
}

/** A result that an earlier version issued has no `next_step`. */
function nextStep(run, { next_step, calibration_due }) {
  const { action, label } = next_step ?? { action: calibration_due ? "calibrate" : "measure-again" };
  const link = (place, text) => assayLink(place, run.assay, text);
  const again = link("measure", "measure the sample again");
  const open = action === "confirm" && run.label === null;
  const step = {
    calibrate: [link("calibrate", "calibrate"), ", then ", again, "."],
    train: [link("train", "train the model"), ", then ", again, "."],
    "measure-again": [again, "."],
    confirm: [
      open && ["if you know what ", runLink(run.id, "this run"), " was, say so here. If not, "],
      link("measure", `measure a known sample${label ? ` of ${label}` : ""}`),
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
  const unsure = rows.length
    ? h("details", h("summary", "Nearest classes (not a result)"), bars(rows))
    : unsureFigures(answer);
  return [
    answer.status === "ok" ? rows.length > 0 && bars(rows) : unsure,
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
  const link = (place, text) => assayLink(place, run.assay, text);
  const assay = assayNamed(run.assay);
  const again = [link(PAGE_OF[run.purpose] ?? "measure", "Measure it again"), "."];
  if (run.state === "cancelled") return ["Cancelled: no result", again];
  if (run.state === "failed") return ["Failed: no result", [`Cause: ${run.failure}. `, again]];
  if (run.purpose !== "sample") return [`A ${run.purpose} run`, "Only samples get an answer."];
  if (assay?.retired_at) return ["No result", "Its assay was retired before it had one."];
  if (!assay?.model)
    return ["No model yet", ["The run is kept. ", link("train", "Train a model"), " to get its answer."]];
  if (run.state === "running") return ["Measuring", "The answer comes when the test phase ends."];
  if (answerable(run)) return ["Not answered", "An imported sample gets its answer when you ask for it."];
  const ways = [link("train", "Train on runs of its sensors"), ", or ", link("calibrate", "go back to a model")];
  return ["No result", ["The model in force is for other sensors than this run's. ", ways, " of them."]];
}
