// The run that the instrument is on, or was last on: its phase, the time left and its curves as they come.
import { agreed, button } from "../base/controls.js";
import { call, events } from "../base/daemon.js";
import { h, write } from "../base/dom.js";
import { collecting, follow, live, pause, watch } from "../base/live.js";
import { clock, moment, PHASES } from "../base/words.js";
import { curves, storedTrace } from "./curves.js";
import { Trace } from "./trace.js";

const REDRAW_MS = 250;
// Drawing takes at most one part in this many of the time, however slow the tablet.
const REST = 8;
const SMALL_SCREEN = matchMedia("(max-width: 56rem), (max-height: 40rem)");

/** The card shows while `wanted(run)`. */
export function cycleCard(signal, wanted) {
  const title = h("h2");
  const said = h("span.unseen", { role: "status" });
  const steps = Object.entries(PHASES).map(([phase, name]) => ({ phase, item: h("li", name), left: h("span.left") }));
  const phases = h(
    "ol.phases",
    { "aria-label": "Phases" },
    steps.map(({ item }) => item),
  );
  for (const { item, left } of steps) item.append(left);
  const cancel = button("Cancel the run", cancelRun, "danger");
  const picture = curves();
  const card = h("section.card.cycle", { hidden: true }, h("div.row.spread", title, cancel), said, phases, picture);
  const shown = () => (live.run && wanted(live.run) ? live.run : null);

  watch(signal, () => {
    const run = shown();
    card.hidden = !run;
    // On a small screen the run under way takes the top, and the answer takes it back when it comes.
    const measuring = Boolean(run) && onInstrument(run) && (run.state === "running" || collecting());
    if (card.classList.contains("measuring-now") !== measuring) {
      card.classList.toggle("measuring-now", measuring);
      if (SMALL_SCREEN.matches) card.closest(".columns")?.scrollIntoView();
    }
    if (!run) return;
    const about = [run.purpose, run.label, !onInstrument(run) && moment(run.measured_at)];
    write(title, [`${onInstrument(run) ? "Run" : "Last run:"} ${run.id}`, ...about].filter(Boolean).join(" · "));
    write(said, `Run ${run.id}: ${PHASES[run.phase] ?? run.state}`);
    cancel.hidden = !live.up || !measuring;
    phases.hidden = !onInstrument(run);
    for (const { phase, item, left } of steps) {
      const now = live.up && phase === run.phase;
      item.setAttribute("aria-current", now ? "step" : "false");
      write(left, now && run.seconds_left !== null ? `${clock(run.seconds_left)} left` : "");
    }
  });
  followCurves(signal, shown, picture);
  return card;
}

async function cancelRun() {
  const [{ id }, series] = [live.run, collecting()];
  const consequence = series
    ? "The series of reference runs ends, and the model is not calibrated."
    : "It will have no result. Sensors that have met the sample are still cleaned.";
  if (!(await agreed(`Cancel run ${id}?`, consequence, "Cancel it"))) return;
  // A series may have gone on to its next run meanwhile.
  await call(`/runs/${series && collecting() ? live.run.id : id}/cancel`, {}, { method: "POST" });
}

export function onInstrument(run) {
  return live.status.run_id === run.id;
}

function followCurves(signal, shown, picture) {
  let stream = new AbortController();
  let drawn = null;
  signal.addEventListener("abort", () => stream.abort());
  document.addEventListener("visibilitychange", () => document.hidden && stream.abort(), { signal });

  async function load() {
    const run = shown();
    stream.abort();
    stream = new AbortController();
    if (run?.id !== drawn) picture.draw(new Trace());
    drawn = run?.id;
    if (run && onInstrument(run)) {
      keepDrawing(run.id, stream.signal, picture);
      return null;
    }
    return run?.has_curves ? storedTrace(run.id) : null;
  }
  const key = () => shown() && [shown().id, onInstrument(shown())];
  follow(signal, key, load, (trace) => trace && picture.draw(trace));
}

/** The daemon cuts off a reader that falls behind. Starting again catches up. */
async function keepDrawing(runId, signal, picture) {
  while (!signal.aborted) {
    if (live.up) await drawLive(runId, signal, picture).catch(() => {});
    await pause();
  }
}

async function drawLive(runId, signal, picture) {
  let trace = null;
  let timer = null;
  let rest = 0;
  function draw() {
    if (signal.aborted) return;
    const start = performance.now();
    picture.draw(trace);
    rest = Math.max(REDRAW_MS, REST * (performance.now() - start));
    timer = null;
  }
  for await (const [, frames] of events(["frames"], signal)) {
    if (frames?.run_id !== runId) continue;
    trace ??= frames.first ? await storedTrace(runId) : new Trace();
    trace.add(frames);
    timer ??= setTimeout(draw, rest);
  }
}
