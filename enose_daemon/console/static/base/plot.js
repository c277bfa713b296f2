// Plots, by Chart.js. It draws on a canvas, where a label can only ever be text.
import { h } from "./dom.js";

export const INK = "#0b6b70";
export const WARM = "#c2570c";
export const BAD = "#a11f1a";
const COLOURS = [
  "#1f6fc4",
  "#e07b00",
  "#2a9440",
  "#d1302f",
  "#8453c2",
  "#8a5a33",
  "#e062b0",
  "#0fa8b8",
  "#9a9a12",
  "#5c6770",
];
const LONGEST_LABEL = 28;
const NAMED_ON_AXIS = 36;
const PIXELS_A_NAME = 16;

Object.assign(Chart.defaults, {
  animation: false,
  maintainAspectRatio: false,
  color: "#4d5b66",
  borderColor: "#e6eaed",
});
Chart.defaults.font.family = "system-ui, sans-serif";
Object.assign(Chart.defaults.plugins.legend, { display: false, position: "bottom" });
Object.assign(Chart.defaults.plugins.legend.labels, { usePointStyle: true, boxHeight: 7 });

// The chart lives as long as its element is on the page.
customElements.define(
  "enose-plot",
  class extends HTMLElement {
    connectedCallback() {
      this.chart = new Chart(this.firstChild, this.settings);
    }

    disconnectedCallback() {
      this.chart.destroy();
      this.chart = null;
    }
  },
);

/** `description` stands for the picture in a screen reader. */
export function plot(description, settings) {
  return Object.assign(h("enose-plot", h("canvas", { role: "img", "aria-label": description })), { settings });
}

/** Lines of {x, y} points, in order of x. A y of NaN is a gap. */
export function lines(description, datasets, scales, plugins = []) {
  const options = {
    parsing: false,
    normalized: true,
    scales,
    elements: { point: { radius: 0 }, line: { borderWidth: 1.25 } },
    interaction: { mode: "nearest", intersect: false },
    hover: { mode: null },
  };
  return plot(description, { type: "line", data: { datasets }, options, plugins });
}

/** A chart's `onClick`, for points that have a `run_id`. */
export function openRun(_, hits, { data }) {
  const id = hits.map(({ datasetIndex, index }) => data.datasets[datasetIndex].data[index].run_id).find(Boolean);
  if (id) location.hash = `#review/${id}`;
}

export function axis(text, more = {}) {
  return { type: "linear", title: { display: true, text }, afterBuildTicks: dropCrowdedEnd, ...more };
}

/** An axis that ends with its data has a last tick there, which can run into the one before. */
function dropCrowdedEnd({ ticks }) {
  const [first, second, last] = ticks.slice(-3).map(({ value }) => value);
  if (last - second < (second - first) / 2) ticks.pop();
}

/** An axis with a place for each sensor. All are named, as long as the names fit. */
export function sensorAxis(sensors) {
  return {
    grid: { display: false },
    ticks: {
      autoSkip: sensors > Math.min(NAMED_ON_AXIS, innerWidth / PIXELS_A_NAME),
      maxRotation: 90,
      font: { size: 10 },
    },
  };
}

export function series(name, index, data) {
  // Past the listed colours, steps of the golden angle keep neighbours apart.
  const colour = COLOURS[index] ?? `hsl(${(185 + index * 137.5) % 360}, 58%, 43%)`;
  return { label: short(name), data, borderColor: colour, backgroundColor: colour };
}

export function short(name) {
  return name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL - 1)}…` : name;
}
