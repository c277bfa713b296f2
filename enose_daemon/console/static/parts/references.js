// Reference runs that no calibration has used: imported ones, or those of a series that was cut short.
import { checkbox, form, submit, tick } from "../base/controls.js";
import { send } from "../base/daemon.js";
import { h, runLink, runLinks } from "../base/dom.js";
import { announce } from "../base/messages.js";
import { count, moment } from "../base/words.js";

// Kept here, since the list is drawn again whenever the instrument has news.
const ticked = new Set();

/**
 * `waiting` is from GET /references, and `request()` gives the other keys of POST /calibrate.
 * `attempted` is called after an attempt, whatever came of it.
 */
export function waitingReferences(waiting, request, attempted) {
  const usable = waiting.filter(({ objection }) => !objection);
  // None is ticked at first: only the operator knows which series had the right bottle.
  const boxes = new Map(usable.map(({ run_id }) => [run_id, checkbox(ticked.has(run_id))]));
  const calibrate = async () => {
    const runs = [...boxes.keys()].filter((id) => boxes.get(id).checked);
    if (!runs.length) throw new Error("Tick the runs that were of the right bottle.");
    try {
      const { model_id, shared } = await send("/calibrate", { ...request(), runs });
      const words = [`Model ${model_id} is in force.`, ...shared.map(({ assay, message }) => `${assay}: ${message}`)];
      announce(words.join(" "), shared.every((other) => other.model_id) ? "good" : "warn");
    } finally {
      attempted();
    }
  };
  const keep = () => boxes.forEach(({ checked }, id) => (checked ? ticked.add(id) : ticked.delete(id)));
  const series = grouped(usable, "series").map((runs) => seriesTicks(runs, boxes));
  const unusable = grouped(waiting, "objection").filter(([{ objection }]) => objection);
  const why = (runs) =>
    h("p.hint", runLinks(runs.map(({ run_id }) => run_id)), ` cannot be used: ${runs[0].objection}.`);
  return [
    h("h3", "Reference runs that were not used"),
    usable.length > 0 &&
      h("div", { onchange: keep }, form(calibrate, series, h("div.row", submit("Calibrate from these")))),
    unusable.map(why),
  ];
}

function grouped(runs, key) {
  return [...new Set(runs.map((run) => run[key]))].map((value) => runs.filter((run) => run[key] === value));
}

function seriesTicks(runs, boxes) {
  const [{ label, measured_at, source }] = runs;
  const own = runs.map(({ run_id }) => boxes.get(run_id));
  const all = Object.assign(checkbox(own.every(({ checked }) => checked)), {
    onchange: () => own.forEach((box) => (box.checked = all.checked)),
  });
  for (const box of own) box.onchange = () => (all.checked = own.every(({ checked }) => checked));
  const name = [`${count(runs.length, "run")} of ${label}`, moment(measured_at), source].filter(Boolean).join(" · ");
  const each = runs.map(({ run_id }, i) => tick(runLink(run_id), own[i]));
  return h("fieldset.series", h("legend", tick(name, all)), h("div.row", each));
}
