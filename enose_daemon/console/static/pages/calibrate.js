// Calibrate: measure the reference, see what came of it, and look back over calibrations and models.
import { button, checkbox, field, form, offer, tick } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, columns, facts, fill, h, table, tag, write } from "../base/dom.js";
import { collecting, follow, live, watch } from "../base/live.js";
import { announce } from "../base/messages.js";
import { recordLink } from "../base/saving.js";
import { count, listed, moment, percent } from "../base/words.js";
import { attemptView, outcomeTag, projectionView } from "../parts/attempt.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { modelsCard } from "../parts/models.js";
import { pager } from "../parts/pager.js";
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
  const standing = h("div");
  const progress = h("p.lead", { role: "status" });
  const waiting = h("div");
  const label = h("select", { required: true });
  const runs = h("input", { type: "number", min: 1, max: MOST_REFERENCES, value: 8, required: true });
  const untilEnough = checkbox(true);
  const start = async () => {
    await send("/calibrate", { collect: runs.valueAsNumber, until_enough: untilEnough.checked, label: label.value });
    location.hash = "#calibrate";
  };
  const collect = form(
    start,
    h(
      "p.hint",
      "Put a fresh reference in, and leave it there. The runs follow one another, and then the model is calibrated.",
    ),
    h("div.row.fields", field("Reference", label), field("Runs", runs)),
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
    () => [live.status.model, live.status.drift],
    () => live.status,
    ({ model, drift, classes }) => {
      collect.hidden = !model;
      offer(label, classes, { empty: "Choose", chosen: label.value || model?.reference });
      fill(
        standing,
        model
          ? modelStanding(model, drift)
          : h(
              "p",
              "There is no model to calibrate. ",
              h("a", { href: "#train" }, "Train one"),
              ", or import one below.",
            ),
      );
    },
  );
  follow(
    signal,
    () => [news(), live.status.busy],
    unusedReferences,
    (unused) => fill(waiting, unused.length > 0 && unusedOffer(unused)),
  );
  return h("section.card.first", h("h2", "Calibrate"), standing, progress, collect, waiting);
}

function modelStanding(model, drift) {
  return facts([
    ["Calibration", drift.calibration_due ? tag("warn", "due") : tag("good", "not due")],
    ["Last calibrated", moment(model.calibrated_at) || "never on these sensors"],
    ["Drift", `${percent(drift.score)} of the limit`],
  ]);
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

/** Reference runs that no attempt has used: imported ones, or those of a series that was cut short. */
async function unusedReferences() {
  const { model, busy } = live.status;
  if (!model || busy || collecting()) return [];
  const [last] = (await get("/calibrations", { limit: 1 })).items;
  const since = Math.max(model.newest_run, ...(last?.run_ids ?? []));
  const { items } = await get("/runs", { purpose: "reference", state: "done", limit: MOST_REFERENCES });
  const unused = items.filter((run) => run.id > since && !run.excluded && run.array_id === model.array_id);
  return unused.filter((run) => run.label === unused[0].label).reverse();
}

function unusedOffer(unused) {
  const ids = unused.map(({ id }) => id);
  const use = async () => {
    try {
      announce(`Model ${(await send("/calibrate", { runs: ids })).model_id} is in force.`);
    } finally {
      attempts += 1;
      location.hash = "#calibrate";
    }
  };
  const text = `Not used yet: ${count(ids.length, "reference run")} of ${unused[0].label} (${listed(ids)}).`;
  return h("div.banner.plain.row.spread", h("span", text), button("Calibrate from these", use));
}

function attemptCard(signal, id) {
  const summary = h("div.stack");
  const projection = h("div.stack");
  const section = h("section.card.first", { hidden: true }, summary, projection);
  let shown;
  const load = async () => {
    const [newest] = (await get("/calibrations", { limit: 1 })).items;
    return { attempt: id ? await get(`/calibrations/${id}`) : newest, newest };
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
  follow(signal, news, load, ({ attempt, newest }) => {
    section.hidden = !attempt;
    fill(summary, attempt && attemptView(attempt, attempt.id === newest.id));
    if (attempt?.id === shown) return;
    shown = attempt?.id;
    fill(projection);
    project();
  });
  return section;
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
      ? table("Calibrations", ["Attempt", "When", "Outcome", "Print"], items.map(row))
      : h("p.hint", "None yet.");
  return card("History", pager(signal, { path: "/calibrations", query: () => ({ limit: 6 }), key: news, show }));
}
