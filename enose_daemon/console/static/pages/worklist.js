// One worklist: what to put in next, the run under way, and what came of each row.
import { get } from "../base/daemon.js";
import { columns, fill, h, pageLink, runLink, write } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { moment } from "../base/words.js";
import { resultOf, verdict } from "../parts/answer.js";
import { assayLink } from "../parts/assay.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { combined, combinedOf, sampleName } from "../parts/finding.js";
import { lotLinks } from "../parts/lots.js";
import { rowsCard } from "../parts/rows.js";
import { runNews } from "../parts/series.js";
import { followWorklists, NOUNS, progressOf, worklistGuide } from "../parts/worklist.js";

const LOTS_SHOWN = 20;
// Skipped rows may lie between the last one that was measured and the next.
const LOOK_BACK = 20;

export function worklistPage(signal, id) {
  const title = h("h2", `Worklist ${id}`);
  const [ending, lots] = [h("div.stack", { role: "status" }), h("div.stack")];
  const [leading, rows] = [h("div.stack"), rowsCard(signal)];
  let guide;
  const again = followWorklists(
    signal,
    () => get(`/worklists/${id}`),
    (list) => {
      guide ??= leading.appendChild(worklistGuide(signal, list.kind, () => again()));
      write(title, `Worklist ${id}: ${list.name}`);
      guide.show(list);
      fill(ending, list.state !== "open" && outcome(list));
      fill(lots, list.lots.slice(0, LOTS_SHOWN).map(lotLinks));
      rows.show(list);
    },
  );
  const head = h("div.row.spread", title, pageLink("worklists", "All worklists"));
  const cycle = cycleCard(signal, onInstrument);
  return columns([h("section.card.first", head, leading, ending, lots), cycle], [lastCard(signal, id), rows]);
}

function outcome(list) {
  const { kind, state, message, assays, calibration_id, cancelled_by, closed_at } = list;
  const sequel = {
    samples: pageLink("worklists", "Make another worklist"),
    training: assayLink("train", assays[0], "Train the model"),
    references: assayLink(calibration_id ? `calibrate/${calibration_id}` : "calibrate", assays[0], "Go to Calibrate"),
  };
  return [
    h("p.task", `The ${NOUNS[kind]} ${state === "finished" ? "is finished" : "was cancelled"}.`),
    h("p.hint", [progressOf(list), moment(closed_at), cancelled_by].filter(Boolean).join(" · ")),
    message && h("p", message),
    h("p", sequel[kind]),
  ];
}

/** The result of the newest run, large, while that is a sample of this list. */
function lastCard(signal, id) {
  const section = h("section.card.answer", { hidden: true, role: "status" });
  async function load() {
    const { run } = live;
    if (run?.purpose !== "sample" || run.state !== "done") return null;
    const list = await get(`/worklists/${id}`);
    const since = Math.max((list.next?.number ?? list.rows) - LOOK_BACK, 0);
    const { items } = await get(`/worklists/${id}/rows`, { since, limit: LOOK_BACK });
    return (
      items.some(({ run_id }) => run_id === run.id) && { run, ...(await resultOf(run)), sample: await combinedOf(run) }
    );
  }
  follow(signal, runNews, load, (last) => {
    section.hidden = !last;
    if (!last) return fill(section);
    const { run, answer, sample } = last;
    fill(
      section,
      h("div.row.spread", h("h2", `Result of ${sampleName(run)}`), runLink(run.id)),
      verdict(run, answer),
      sample && combined(sample),
    );
  });
  return section;
}
