// A run's test phase over the band that the latest runs of a class have covered, a sensor at a time.
import { field, offer, perform } from "../base/controls.js";
import { get } from "../base/daemon.js";
import { card, fill, h } from "../base/dom.js";
import { live } from "../base/live.js";
import { complain } from "../base/messages.js";
import { axis, INK, lines, WARM } from "../base/plot.js";
import { count, listed } from "../base/words.js";

/** It starts with the class `label`, or waits for one to be chosen. */
export function bandCard(run, label) {
  const labels = [...new Set([...live.status.classes, label].filter(Boolean))];
  const compared = offer(h("select"), labels, { empty: "Choose", chosen: label });
  const sensor = h("select");
  const choosing = Object.assign(field("Sensor", sensor), { hidden: true });
  const body = h("div.stack");

  async function load() {
    const chosen = compared.value;
    const band = chosen && (await get(`/runs/${run.id}/band`, { label: chosen }));
    if (chosen !== compared.value) return;
    choosing.hidden = !band?.items?.length;
    if (choosing.hidden) return fill(body, band && h("p.hint", tooFew(band)));
    const ranked = [...band.items].sort((a, b) => departure(b) - departure(a));
    const names = band.items.map(({ name }) => name);
    offer(sensor, names, { chosen: ranked[0].name });
    sensor.onchange = () => fill(body, picture(band, band.items[sensor.selectedIndex]), summary(band, ranked));
    sensor.onchange();
  }

  compared.onchange = () => perform(compared, load);
  load().catch(complain);
  return labels.length > 0 && card("Against its class", h("div.row.fields", field("Class", compared), choosing), body);
}

function tooFew({ label, run_ids }) {
  return `A band needs 3 other runs of ${label} with curves from these sensors, and has ${run_ids.length}.`;
}

/** How far the run lies outside the band, in band widths, over the whole test phase. */
function departure({ run, low, high }) {
  const known = run.map((_, i) => i).filter((i) => run[i] !== null && low[i] !== null);
  const total = (of) => known.reduce((sum, i) => sum + of(i), 0);
  return total((i) => Math.max(low[i] - run[i], run[i] - high[i], 0)) / total((i) => high[i] - low[i]) || 0;
}

function summary({ label, run_ids }, ranked) {
  const outside = ranked.filter(({ run, low, high }) => {
    const beyond = run.filter((value, i) => value !== null && low[i] !== null && (value < low[i] || value > high[i]));
    return beyond.length > run.length / 2;
  });
  return h(
    "p.hint",
    `The band is the range of the latest ${count(run_ids.length, "run")} labelled ${label}. `,
    outside.length
      ? `Outside it for most of the test, furthest first: ${listed(outside.map(({ name }) => name))}. `
      : "No sensor is outside it for most of the test. ",
    "Drift or another strength also moves a run out of it.",
  );
}

function picture({ run_id, label, seconds }, { name, run, low, high }) {
  const points = (values) => values.map((y, i) => ({ x: seconds[i], y: y ?? NaN }));
  const edge = { borderColor: `${INK}66`, backgroundColor: `${INK}26` };
  const datasets = [
    { label: `Run ${run_id}`, data: points(run), borderColor: WARM, backgroundColor: WARM, borderWidth: 2.5 },
    { label: "Lowest", data: points(low), ...edge },
    { label: "Highest", data: points(high), ...edge, fill: "-1" },
  ];
  const scales = { x: axis("Seconds of the test phase", { min: 0, bounds: "data" }), y: axis("Response") };
  return lines(`${name} in run ${run_id}, over the band of ${label}`, datasets, scales);
}
