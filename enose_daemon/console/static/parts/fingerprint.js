// A run's features, one for each sensor.
import { axis, INK, plot, sensorAxis, short } from "../base/plot.js";

const FEWEST_SPOKES = 3;
const MOST_SPOKES = 40;
// Names this near the top or the bottom of a radar, as the sine of their angle, would run into their neighbours.
const CROWDED = 0.3;

export function fingerprint({ id, sensors, features }) {
  const each = features.length / sensors.length;
  const labels = features.map((_, i) => short(sensors[Math.floor(i / each)]) + (each > 1 ? `.${(i % each) + 1}` : ""));
  const { type, look, scales } =
    features.length >= FEWEST_SPOKES && features.length <= MOST_SPOKES ? radar(features) : upright(features);
  const datasets = [{ label: "Response", data: features, borderColor: INK, ...look }];
  return plot(`Fingerprint of run ${id}`, { type, data: { labels, datasets }, options: { scales } });
}

function radar(features) {
  const roomy = (i) =>
    (2 * i) % features.length === 0 || Math.abs(Math.sin((2 * Math.PI * i) / features.length)) > CROWDED;
  const r = {
    // Most sensors' resistance falls in a smell. Turned round, a stronger response lies further out.
    reverse: features.reduce((sum, value) => sum + value, 0) < 0,
    beginAtZero: true,
    ticks: { maxTicksLimit: 6, showLabelBackdrop: false, font: { size: 10 } },
    pointLabels: { font: { size: 10 }, callback: (label, i) => (roomy(i) ? label : "") },
  };
  return {
    type: "radar",
    look: { backgroundColor: `${INK}26`, borderWidth: 2, pointRadius: 2, pointBackgroundColor: INK },
    scales: { r },
  };
}

function upright(features) {
  return {
    type: "bar",
    look: { backgroundColor: INK },
    scales: { x: sensorAxis(features.length), y: axis("Response") },
  };
}
