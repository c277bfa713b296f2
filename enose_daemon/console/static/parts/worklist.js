// Being led through a worklist. All of it is read from the daemon, so every screen shows the same.
import { button, form, reasonFor } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { fill, h, pageLink, write } from "../base/dom.js";
import { follow, live, watch } from "../base/live.js";
import { count } from "../base/words.js";
import { assayLink } from "./assay.js";
import { starter } from "./starter.js";

export const NOUNS = { samples: "worklist", training: "plan", references: "series" };
export const MOST_OPEN = 100;
const RECENT = 5;

/** As `follow`, for worklists. The status tells of one list only, so they are read whenever the daemon speaks. */
export function followWorklists(signal, load, show) {
  let shown;
  const showIfChanged = (loaded) => {
    if (JSON.stringify(loaded) === shown) return;
    shown = JSON.stringify(loaded);
    show(loaded);
  };
  return follow(signal, () => [live.heard, live.run?.id, live.run?.state], load, showIfChanged);
}

/** The assay's newest open list of this kind, or else its newest of any state, or null. */
export async function latestWorklist(kind, assay) {
  const newest = async (query) => {
    const { items } = await get("/worklists", { kind, ...query });
    return items.find(({ assays }) => assays.includes(assay.name)) ?? null;
  };
  return (await newest({ state: "open", limit: MOST_OPEN })) ?? newest({ limit: RECENT });
}

export function progressOf({ done, skipped, rows }) {
  return `${done} of ${count(rows, "run")} done${skipped ? `, ${skipped} skipped` : ""}`;
}

/** Says what to put in, and starts it. It has a method show(list), and awaits `changed()` after each step. */
export function worklistGuide(signal, kind, changed) {
  const noun = NOUNS[kind];
  let list;
  const [step, task] = [h("p.hint"), h("p.task", { role: "status" })];
  const [remarks, progress] = [h("div.stack", { role: "alert" }), h("div.stack")];
  const post = async (path, request) => {
    try {
      await send(path, request);
    } finally {
      await changed();
    }
  };
  // By the number that is on the screen: the daemon refuses it if another screen has gone on meanwhile.
  const nextRow = () => `/worklists/${list.id}/rows/${list.next.number}`;
  const start = form(() => post(`${nextRow()}/start`), starter(signal, "Measure it"));
  start.classList.add("large");
  const skip = button("Skip this row", async () => {
    const [row, { number }] = [nextRow(), list.next];
    const reason = await reasonFor(
      `Skip row ${number}?`,
      "It will not be measured, and that goes on record.",
      "Skip it",
    );
    if (reason !== null) await post(`${row}/skip`, { reason });
  });
  const cancel = button(`Cancel the ${noun}`, async () => {
    const { id } = list;
    const consequence = "Its runs and results stay. A run that is going on is measured to its end.";
    const reason = await reasonFor(`Cancel the ${noun}?`, consequence, "Cancel it");
    if (reason !== null) await post(`/worklists/${id}/cancel`, { reason });
  });
  const guide = h("div.stack", { hidden: true }, remarks, h("div", step, task), start, progress);
  guide.append(h("div.row", skip, cancel));

  function instruct() {
    if (!list) return;
    const { running, next, rows } = list;
    const row = running ?? next;
    const when = running ? "Being measured" : live.status.busy ? "Next, once the instrument is free" : "Next";
    write(step, row ? `${when}: row ${row.number} of ${rows}` : "");
    write(task, running ? `Measuring ${contents(running)}` : (next?.instruction ?? ""));
  }

  function show(now) {
    list = now?.state === "open" ? now : null;
    guide.hidden = !list;
    if (!list) return;
    const { running, next, notice, done, skipped, rows, automatic } = list;
    start.hidden = skip.hidden = Boolean(running) || !next;
    instruct();
    fill(remarks, !start.hidden && [next.remark && h("p.banner.warn", next.remark), notice && caution(notice, next)]);
    fill(
      progress,
      h("progress", { value: done + skipped, max: rows, "aria-label": "Runs done" }),
      h("p.hint", progressOf(list), automatic && ". Once it is started, the runs follow one another."),
    );
  }

  watch(signal, instruct);
  return Object.assign(guide, { show });
}

/** What a row's instruction names, such as "sample S-1 of lot 7". */
export function contents({ instruction }) {
  return instruction.replace(/^Put in |\.$/g, "");
}

function caution(notice, { assay }) {
  const way = /trained again/.test(notice) ? ["train", assay, "Go to Train"] : ["calibrate", assay, "Go to Calibrate"];
  return h("p.banner.warn", notice, " ", assayLink(...way));
}

/** A line that leads to the list that was last worked on, while one is open. */
export function worklistReminder(signal) {
  const line = h("p.banner.plain", { hidden: true });
  const current = () => live.status.worklist;
  follow(signal, current, current, (list) => {
    line.hidden = !list;
    if (!list) return;
    const page = { training: "train", references: "calibrate" }[list.kind];
    const text = `Go on with the ${NOUNS[list.kind]}`;
    fill(
      line,
      `${list.name}: ${progressOf(list)}. `,
      page ? assayLink(page, list.assays[0], text) : pageLink(`worklists/${list.id}`, text),
    );
  });
  return line;
}
