// Calibrate: measure the reference, see what came of it, and look back over calibrations and models.
import { get } from "../base/daemon.js";
import { card, columns, facts, fill, h, pageLink, table, tag } from "../base/dom.js";
import { assayNamed, collecting, follow, live } from "../base/live.js";
import { recordLink } from "../base/saving.js";
import { moment, percent } from "../base/words.js";
import { lastCalibrated } from "../parts/answer.js";
import { attemptView, outcomeTag, projectionView, wayOn } from "../parts/attempt.js";
import { seriesForm } from "../parts/collecting.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { activations, modelsCard } from "../parts/models.js";
import { pager } from "../parts/pager.js";
import { waitingReferences } from "../parts/references.js";

// A refusal changes nothing in the status, so attempts made from this page are counted.
let attempts = 0;
const news = () => [
  live.status.model?.model_id,
  live.status.collection?.state,
  live.status.collection?.calibration_id,
  live.status.worklist?.id,
  live.status.busy,
  attempts,
];

export function calibratePage(signal, assay, id) {
  const page = columns(
    [
      referenceCard(signal, assay),
      cycleCard(signal, onInstrument),
      historyCard(signal, assay),
      modelsCard(signal, assay),
    ],
    attemptCard(signal, assay, id),
  );
  page.classList.add("calibrating");
  return page;
}

function referenceCard(signal, assay) {
  const [standing, waiting] = [h("div.stack"), h("div.stack")];
  const series = seriesForm(signal, assay);
  follow(
    signal,
    () => [live.status.model, live.status.drift, live.status.verification],
    async () => {
      const { status } = live;
      return [status, status.model && (await get(`/models/${status.model.model_id}/provenance`))];
    },
    ([status, provenance]) => {
      const untrained = ["There is no model to calibrate. ", pageLink("train", "Train one"), ", or import one below."];
      fill(standing, status.model ? modelStanding(status, provenance) : h("p", untrained));
    },
  );
  const attempted = () => {
    attempts += 1;
    location.hash = "#calibrate";
  };
  follow(
    signal,
    () => [news(), live.status.last_edit_id],
    () => (live.status.busy || collecting() ? [] : get("/references", { assay: assay.name })),
    (unused) => fill(waiting, unused.length > 0 && waitingReferences(unused, series.request, attempted)),
  );
  return h("section.card.first", h("h2", "Calibrate"), standing, series, waiting);
}

function modelStanding({ model, drift, verification }, provenance) {
  // Only a classifier sees drift in its samples.
  const identity = model.assay_kind === "identity";
  const settled = identity ? tag("good", "not due") : ["due if a ", pageLink("check", "check"), " fails"];
  return [
    facts([
      ["Calibration", drift.calibration_due ? tag("warn", "due") : settled],
      [`Model ${model.model_id}`, lastCalibrated(model, provenance)],
      ["Drift", identity && `${percent(drift.score)} of the limit`],
    ]),
    verification &&
      verification.outcome !== "accepted" &&
      h("p.banner.warn", verification.reason, " ", wayOn(verification.next_step)),
    model.invalid_reason && h("p.banner.warn", `${model.invalid_reason} Until it is rebuilt, it gives no result.`),
  ];
}

function attemptCard(signal, assay, id) {
  const summary = h("div.stack");
  const projection = h("div.stack");
  const section = h("section.card.first", { hidden: true }, summary, projection);
  let shown;
  let drawn = false;
  const load = async () => {
    const [newest] = (await get("/calibrations", { assay: assay.name, limit: 1 })).items;
    const attempt = id ? await get(`/calibrations/${id}`) : newest;
    return { attempt, open: attempt?.outcome === "refused" && attempt.id === newest?.id && (await stillOpen(attempt)) };
  };
  // The projection replays two models, so it comes by itself and holds nothing else up.
  const project = follow(
    signal,
    () => null,
    () => drawn && get(`/calibrations/${shown}/projection`),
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
      drawn = assayNamed(attempt?.assay)?.kind === "identity";
      fill(projection);
      project();
    },
  );
  return section;
}

/** A refusal is overtaken once the model has changed, or the reference is being or has been measured again. */
async function stillOpen({ assay, previous_model_id, run_ids, at }) {
  const [latest] = (await get("/runs", { assay, purpose: "reference", imported: false, limit: 1 })).items;
  const measuredAgain = latest?.id > Math.max(...run_ids) && Date.parse(latest.measured_at) >= Date.parse(at);
  return previous_model_id === live.status.model?.model_id && !collecting() && !measuredAgain;
}

function historyCard(signal, assay) {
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
  const calibrations = pager(signal, {
    path: "/calibrations",
    query: () => ({ assay: assay.name, limit: 6 }),
    key: news,
    show,
  });
  return card("History", h("h3", "Calibrations"), calibrations, h("h3", "Models put in force"), activations(signal));
}
