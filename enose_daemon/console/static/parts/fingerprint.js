// A run's features, one for each sensor.
import { axis, INK, plot, short } from "../base/plot.js";

// A radar needs three spokes, and with more than these their names collide.
const SPOKES = [3, 40];

export function fingerprint({ id, sensors, features }) {
  const each = features.length / sensors.length;
  const labels = features.map((_, i) => short(sensors[Math.floor(i / each)]) + (each > 1 ? `.${(i % each) + 1}` : ""));
  const radar = features.length >= SPOKES[0] && features.length <= SPOKES[1];
  const look = radar ? { backgroundColor: `${INK}26`, borderWidth: 2, pointRadius: 2, pointBackgroundColor: INK } : { backgroundColor: INK };
  // Most sensors' resistance falls in a smell. Turned round, a stronger response lies further out.
  const falls = features.reduce((sum, value) => sum + value, 0) < 0;
  const scales = radar
    ? { r: { reverse: falls, beginAtZero: true, ticks: { maxTicksLimit: 4, backdropColor: "#fffc", z: 1 }, pointLabels: { font: { size: 10 } } } }
    : { x: { grid: { display: false } }, y: axis("Response") };
  return plot(`Fingerprint of run ${id}`, {
    type: radar ? "radar" : "bar",
    data: { labels, datasets: [{ label: "Response", data: features, borderColor: INK, ...look }] },
    options: { scales },
  });
}
