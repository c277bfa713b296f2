// Sensors: their health, their drift over time, and declaring changes to them.
import { get } from "../base/daemon.js";
import { card, fill, h, runLink, runLinks } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { axis, INK, lines, series, WARM } from "../base/plot.js";
import { change, count, FLAGS, moment } from "../base/words.js";
import { replacingCard } from "../parts/replacing.js";

const DAY_MS = 24 * 3600 * 1000;
const TONES = { ok: "good", dead: "bad", rail: "bad" };

export function sensorsPage(signal) {
  const body = h("div.stack");
  const key = () => [live.run?.id, live.run?.state === "done", live.status.model?.array_id, live.status.instrument];
  follow(
    signal,
    key,
    () => get("/sensors"),
    (history) => {
      if (!history.run_ids.length)
        return fill(body, card("Sensor health", h("p.hint", "These sensors have not finished a run yet.")));
      const time = timeAxis(history);
      fill(
        body,
        h("div.columns.even", card("Drift", drift(history, time)), card("Baselines", baselines(history, time))),
        card("Sensor health", h("p.hint", losses(live.status)), h("ul.tiles", history.items.map(tile))),
      );
    },
  );
  return h("div.stack", body, replacingCard(signal));
}

/** By date, unless all is of one day, a date is missing or the clock has gone back: a Pi has no clock battery. */
function timeAxis({ run_ids, measured_at }) {
  const times = measured_at.map((time) => Date.parse(time));
  const ticks = { maxRotation: 0, maxTicksLimit: 7 };
  return times.at(-1) - times[0] > DAY_MS && times.every((time, i) => time > (times[i - 1] ?? 0))
    ? {
        places: times,
        x: axis("Measured", { type: "time", ticks, time: { minUnit: "day", tooltipFormat: "yyyy-MM-dd HH:mm" } }),
      }
    : { places: run_ids, x: axis("Run", { bounds: "data", ticks: { ...ticks, precision: 0 } }) };
}

function drift(history, { places, x }) {
  const scores = places.map((place, i) => ({ x: place, y: history.drift[i] })).filter(({ y }) => y !== null);
  if (!scores.length) return h("p.hint", "Drift is scored from samples, once there is a model.");
  const datasets = [
    { label: "Drift", data: scores, borderColor: INK, backgroundColor: INK, borderWidth: 2, pointRadius: 1.5 },
    {
      label: "Limit",
      data: [places[0], places.at(-1)].map((place) => ({ x: place, y: 1 })),
      borderColor: WARM,
      borderDash: [6, 4],
    },
  ];
  return [
    lines("Drift over time", datasets, { x, y: axis("Drift score", { beginAtZero: true, suggestedMax: 1.2 }) }),
    h("p.hint", "Calibration is due above the dashed line."),
  ];
}

function baselines({ items, replacements }, { places, x }) {
  const datasets = items.map((sensor, i) =>
    series(
      sensor.name,
      i,
      shifts(sensor).map((share, run) => ({ x: places[run], y: 100 * share })),
    ),
  );
  return [
    lines("Baselines over time", datasets, {
      x,
      y: axis("Change since the first run, %", { suggestedMin: -5, suggestedMax: 5 }),
    }),
    h("p.hint", "Each sensor in clean air. Point at a line for its name."),
    replacements.length > 0 && h("p.hint", "Sensors were replaced before ", runLinks(replacements), "."),
  ];
}

function shifts({ baselines }) {
  const first = baselines.find(Boolean);
  return baselines.map((baseline) => ((baseline ?? NaN) - first) / Math.abs(first));
}

function tile(sensor) {
  const shift = shifts(sensor).at(-1);
  const { runs } = sensor;
  return h(
    `li.tile.${runs ? (TONES[sensor.state] ?? "warn") : "plain"}`,
    h("p", h("b", sensor.name), h("span.hint", ` ${runs ? (FLAGS[sensor.state] ?? "ok") : "not measured yet"}`)),
    sensor.since_run_id &&
      h("small", "Since ", runLink(sensor.since_run_id), sensor.since && `, ${moment(sensor.since)}`),
    sensor.replaced && h("small", "Replaced"),
    Number.isFinite(shift) && h("small", `Baseline ${change(shift)}`),
    sensor.flagged_runs > 0 && h("small", `Flagged in ${sensor.flagged_runs} of ${count(runs, "run")}`),
  );
}

function losses({ dropped_lines, lost_frames }) {
  return `As of the latest run. The cable has cost ${count(dropped_lines, "damaged line")} and ${count(lost_frames, "frame")}.`;
}
