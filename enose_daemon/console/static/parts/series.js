// The samples of the day on which the latest one was measured.
import { get } from "../base/daemon.js";
import { fill, h, pageLink, runLink, table } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { date, isoDay, time, utcOffset } from "../base/words.js";
import { briefAnswer, withResults } from "./answer.js";
import { sampleName } from "./finding.js";
import { excerpt } from "./notes.js";

const MOST = 50;
const SAMPLES = { purpose: "sample", imported: false };

/** The run that GET /predict speaks of for this assay, if there is one. */
export async function latestSample(assay) {
  return (await get("/runs", { ...SAMPLES, assay: assay.name, limit: 1 })).items[0];
}

/** Changes whenever a list of runs may have. */
export function runNews() {
  const { run, status, assays } = live;
  const models = assays.map(({ model }) => model?.model_id);
  return [run?.id, run?.state, run?.predicted_status, status.last_edit_id, models];
}

export function seriesCard(signal, assay) {
  const section = h("section.card", { hidden: true });

  // By the latest sample and not by this device's clock, since a Pi's may be far from it.
  async function load() {
    const at = (await latestSample(assay))?.measured_at;
    if (!at) return null;
    const day = { day: isoDay(at), utc_offset: utcOffset(at) };
    const { items, next } = await get("/runs", { ...SAMPLES, assay: assay.name, ...day, limit: MOST });
    return { at, runs: await withResults(items), more: next !== null };
  }

  follow(signal, runNews, load, (series) => {
    section.hidden = !series;
    if (!series) return;
    const { at, runs, more } = series;
    const notes = runs.map(({ note }) => note);
    const row = (run) => [
      [runLink(run.id), run.sample_id || run.lot ? h("small", sampleName(run)) : null],
      time(run.measured_at),
      briefAnswer(run),
      excerpt(run.note, notes),
    ];
    fill(
      section,
      h("h2", isoDay(at) === isoDay(Date.now()) ? "Today's samples" : `Samples of ${date(at)}`),
      table("The day's samples", ["Run", "Time", "Answer", "Note"], runs.map(row), "wrapping"),
      more && h("p.hint", `These are the latest ${MOST}. `, pageLink("review", "Review has them all"), "."),
    );
  });
  return section;
}
