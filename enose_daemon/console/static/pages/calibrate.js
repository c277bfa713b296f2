// Calibrate: measure the reference, see what came of it, and look back over calibrations and models.
import { checkbox, field, form, offer, tick } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, columns, facts, fill, h, pageLink, table, tag, write } from "../base/dom.js";
import { collecting, follow, live, watch } from "../base/live.js";
import { recordLink } from "../base/saving.js";
import { moment, percent } from "../base/words.js";
import { lastCalibrated } from "../parts/answer.js";
import { attemptView, outcomeTag, projectionView, wayOn } from "../parts/attempt.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { activations, modelsCard } from "../parts/models.js";
import { pager } from "../parts/pager.js";
import { waitingReferences } from "../parts/references.js";
import { starter } from "../parts/starter.js";

const MOST_REFERENCES = 100;
// A refusal changes nothing in the status, so attempts made from this page are counted.
let attempts = 0;
const news = () => [
  live.status.model?.model_id,
  live.status.collection?.state,
  live.status.collection?.calibration_id,
  attempts,
];

export function calibratePage(signal, id) {
  const page = columns(
    [referenceCard(signal), cycleCard(signal, onInstrument), historyCard(signal), modelsCard(signal)],
    attemptCard(signal, id),
  );
  page.classList.add("calibrating");
  return page;
}

function referenceCard(signal) {
  const standing = h("div.stack");
  const progress = h("p.lead", { role: "status" });
  const waiting = h("div.stack");
  const label = h("select", { required: true });
  const runs = h("input", { type: "number", min: 1, max: MOST_REFERENCES, value: 8, required: true });
  const untilEnough = checkbox(true);
  const makeReference = checkbox();
  const changing = tick("Make this class the reference from now on", makeReference);
  const offerChange = () => (changing.hidden = [label.value, null].includes(live.status.model?.reference));
  label.onchange = offerChange;
  const start = async () => {
    const series = { collect: runs.valueAsNumber, until_enough: untilEnough.checked, label: label.value };
    await send("/calibrate", { ...series, make_reference: !changing.hidden && makeReference.checked });
    location.hash = "#calibrate";
  };
  const collect = form(
    start,
    h(
      "p.hint",
      "Put a fresh reference in, and leave it there. The runs follow one another, and then the model is calibrated.",
    ),
    h("div.row.fields", field("Reference", label), field("Runs", runs)),
    changing,
    tick("Stop sooner if another run would add little", untilEnough),
    starter(signal, "Measure the reference"),
  );
  collect.hidden = true;
  watch(signal, () => {
    const collection = live.status?.collection;
    write(progress, collectionText(collection));
    // An outcome has its own card, and is only spoken here.
    progress.classList.toggle("unseen", Boolean(collection?.calibration_id));
  });
  follow(
    signal,
    () => [live.status.model, live.status.drift, live.status.verification],
    async () => {
      const { status } = live;
      return [status, status.model && (await get(`/models/${status.model.model_id}/provenance`))];
    },
    ([status, provenance]) => {
      const { model, classes } = status;
      collect.hidden = !model;
      offer(label, classes, { empty: "Choose", chosen: label.value || model?.reference });
      offerChange();
      const untrained = ["There is no model to calibrate. ", pageLink("train", "Train one"), ", or import one below."];
      fill(standing, model ? modelStanding(status, provenance) : h("p", untrained));
    },
  );
  const attempted = () => {
    attempts += 1;
    location.hash = "#calibrate";
  };
  follow(
    signal,
    () => [news(), live.status.busy, live.status.last_edit_id],
    () => (live.status.busy || collecting() ? [] : get("/references")),
    (unused) => fill(waiting, unused.length > 0 && waitingReferences(unused, attempted)),
  );
  return h("section.card.first", h("h2", "Calibrate"), standing, progress, collect, waiting);
}

function modelStanding({ model, drift, verification }, provenance) {
  return [
    facts([
      ["Calibration", drift.calibration_due ? tag("warn", "due") : tag("good", "not due")],
      [`Model ${model.model_id}`, lastCalibrated(model, provenance)],
      ["Drift", `${percent(drift.score)} of the limit`],
    ]),
    verification &&
      verification.outcome !== "accepted" &&
      h("p.banner.warn", verification.reason, " ", wayOn(verification.next_step)),
    model.invalid_reason && h("p.banner.warn", `${model.invalid_reason} Until it is rebuilt, it gives no result.`),
  ];
}

function collectionText(collection) {
  if (!collection) return "";
  const { state, label, run_ids, wanted, message, calibration_id } = collection;
  return {
    collecting: `Measuring ${label}: run ${run_ids.length} of at most ${wanted}`,
    calibrated: `Calibration ${calibration_id} was accepted.`,
    refused: `Calibration ${calibration_id} was refused.`,
    failed: `The reference runs stopped. ${message}`,
  }[state];
}

function attemptCard(signal, id) {
  const summary = h("div.stack");
  const projection = h("div.stack");
  const section = h("section.card.first", { hidden: true }, summary, projection);
  let shown;
  const load = async () => {
    const [newest] = (await get("/calibrations", { limit: 1 })).items;
    const attempt = id ? await get(`/calibrations/${id}`) : newest;
    return { attempt, open: attempt?.outcome === "refused" && attempt.id === newest.id && (await stillOpen(attempt)) };
  };
  // The projection replays two models, so it comes by itself and holds nothing else up.
  const project = follow(
    signal,
    () => null,
    () => shown && get(`/calibrations/${shown}/projection`),
    (points) => {
      fill(projection, points && projectionView(points));
    },
  );
  follow(
    signal,
    () => [news(), live.run?.id],
    load,
    ({ attempt, open }) => {
      section.hidden = !attempt;
      fill(summary, attempt && attemptView(attempt, open));
      if (attempt?.id === shown) return;
      shown = attempt?.id;
      fill(projection);
      project();
    },
  );
  return section;
}

/** A refusal is overtaken once the model has changed, or the reference is being or has been measured again. */
async function stillOpen({ previous_model_id, run_ids, at }) {
  const [latest] = (await get("/runs", { purpose: "reference", imported: false, limit: 1 })).items;
  const measuredAgain = latest?.id > Math.max(...run_ids) && Date.parse(latest.measured_at) >= Date.parse(at);
  return previous_model_id === live.status.model?.model_id && !collecting() && !measuredAgain;
}

function historyCard(signal) {
  const row = (attempt) => [
    h("a", { href: `#calibrate/${attempt.id}` }, `Calibration ${attempt.id}`),
    [moment(attempt.at), h("small", attempt.operator)],
    outcomeTag(attempt),
    recordLink("Record", attempt.id),
  ];
  const show = (items) =>
    items.length
      ? table("Calibrations", ["Attempt", "When", "Outcome", "Print"], items.map(row), "wrapping")
      : h("p.hint", "None yet.");
  const calibrations = pager(signal, { path: "/calibrations", query: () => ({ limit: 6 }), key: news, show });
  return card("History", h("h3", "Calibrations"), calibrations, h("h3", "Models put in force"), activations(signal));
}
