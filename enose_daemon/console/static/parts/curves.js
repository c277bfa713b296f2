// The curves of all sensors through a run, with its phases marked.
import { checkbox, tick } from "../base/controls.js";
import { get } from "../base/daemon.js";
import { h } from "../base/dom.js";
import { axis, lines, series } from "../base/plot.js";
import { count, PHASES } from "../base/words.js";
import { MOST_FRAMES, Trace } from "./trace.js";

const NAMED_IN_LEGEND = 12;
// A sensor that rests near zero has no meaningful percentage. Past this many times its baseline, readings are shown.
const LARGEST_CHANGE = 50;

export async function storedTrace(runId) {
  return new Trace().add(await get(`/runs/${runId}/curves`, { most: MOST_FRAMES }));
}

/** An element with a method draw(trace), to be called once it is on the page. */
export function curves() {
  let trace = new Trace();
  const scales = {
    x: axis("Seconds", { bounds: "data", ticks: { maxRotation: 0, includeBounds: false } }),
    y: axis(""),
  };
  const picture = lines("Sensor curves", [], scales, [
    { id: "phases", beforeDraw: (chart) => markPhases(chart, trace) },
  ]);
  const raw = Object.assign(checkbox(), { onchange: () => draw(trace) });

  function draw(next) {
    trace = next;
    const { chart } = picture;
    if (!chart) return;
    const { sensors, frames } = trace;
    const baselines = trace.baselines();
    const wild = (reading, sensor) => Math.abs(reading) > LARGEST_CHANGE * Math.abs(baselines[sensor]);
    raw.disabled = frames.some((frame) => frame.readings.some(wild));
    const relative = !raw.checked && !raw.disabled;
    const height = (reading, sensor) =>
      relative ? (100 * (reading - baselines[sensor])) / Math.abs(baselines[sensor]) : reading;
    chart.data.datasets = sensors.map((name, sensor) => {
      const points = frames.map((frame) => ({ x: frame.second, y: height(frame.readings[sensor], sensor) }));
      return Object.assign(chart.data.datasets[sensor] ?? {}, series(name, sensor, points));
    });
    // A fixed least range keeps a quiet baseline's noise from filling the plot.
    Object.assign(chart.options.scales.y, {
      suggestedMin: relative ? -5 : undefined,
      suggestedMax: relative ? 5 : undefined,
    });
    chart.options.scales.y.title.text = relative ? "Change from baseline, %" : "Reading";
    chart.options.plugins.legend.display = sensors.length <= NAMED_IN_LEGEND;
    chart.options.layout.padding = { top: 20 };
    chart.update();
    const seconds = Math.round(frames.at(-1)?.second ?? 0);
    chart.canvas.setAttribute("aria-label", `Curves of ${count(sensors.length, "sensor")} over ${seconds} s`);
  }

  return Object.assign(h("div.curves", picture, tick("Readings as the board sent them", raw)), { draw });
}

function markPhases({ ctx, chartArea, scales }, trace) {
  const starts = trace.phases();
  ctx.save();
  ctx.font = "600 12px system-ui, sans-serif";
  starts.forEach(({ second, phase }, i) => {
    const left = scales.x.getPixelForValue(second);
    const right = starts[i + 1] ? scales.x.getPixelForValue(starts[i + 1].second) : chartArea.right;
    ctx.fillStyle = phase === "test" ? "#e6f3f3" : "transparent";
    ctx.fillRect(left, chartArea.top, right - left, chartArea.height);
    ctx.fillStyle = "#4d5b66";
    if (ctx.measureText(PHASES[phase]).width < right - left) ctx.fillText(PHASES[phase], left + 2, chartArea.top - 7);
  });
  ctx.restore();
}
