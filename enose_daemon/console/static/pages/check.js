// Check: measure the reference against its limits, and see how it has gone over time.
import { field, form } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, columns, fill, h, pageLink, runLink, table, write } from "../base/dom.js";
import { drafted } from "../base/drafts.js";
import { follow, live, watch } from "../base/live.js";
import { axis } from "../base/plot.js";
import { figure, moment } from "../base/words.js";
import { amountIn, amountInput, amountName } from "../parts/amounts.js";
import { briefCheck, checkOf, checkVerdict } from "../parts/checks.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { limitChart } from "../parts/limits.js";
import { pager } from "../parts/pager.js";
import { runNews } from "../parts/series.js";
import { starter } from "../parts/starter.js";

const CHARTED = 365;
const news = () => [runNews(), live.status.last_check, live.status.failed_check];

export function checkPage(signal, assay) {
  return columns(
    [startCard(signal, assay), cycleCard(signal, onInstrument), chartCard(signal, assay)],
    [lastCard(signal, assay), historyCard(signal, assay)],
  );
}

function startCard(signal, assay) {
  const task = h("p.lead");
  const amount = drafted(`check-amount-${assay.name}`, amountInput({ required: true }));
  const quantity = assay.kind === "quantity";
  const start = form(
    () => send("/checks", { assay: assay.name, amount: quantity ? amountIn(amount.value, assay) : null }),
    task,
    h("p.hint", "A check changes no model. After one that fails, every result is uncertain until you calibrate."),
    quantity && field(amountName("Amount of the standard", assay), amount),
    starter(signal, "Start the check"),
  );
  const untrained = h("p", "There is no model to check. ", pageLink("train", "Train one"), ".");
  const unready = h("p", "A check needs a calibrated reference. ", pageLink("calibrate", "Calibrate"), " first.");
  watch(signal, () => {
    const { model } = live.status;
    untrained.hidden = Boolean(model);
    start.hidden = !model?.reference || !model.calibrated_at;
    unready.hidden = !model || !start.hidden;
    write(task, quantity ? "Put in a standard of known amount." : `Put in the reference: ${model?.reference}.`);
  });
  return h("section.card.first", h("h2", "The daily check"), untrained, unready, start);
}

/** Of the newest run and not the newest verdict, so that an old pass never stands in for a check that broke off. */
function lastCard(signal, assay) {
  const content = h("div.stack", { id: "check", role: "status" });
  async function load() {
    const [run] = (await get("/runs", { purpose: "check", assay: assay.name, imported: false, limit: 1 })).items;
    return { run, check: run && (await checkOf(run)) };
  }
  follow(signal, news, load, ({ run, check }) => {
    if (!run) return fill(content, h("div.verdict.none", h("p.lead", "No check yet")));
    const about = [moment(run.measured_at), run.operator].filter(Boolean).map((fact) => ` · ${fact}`);
    fill(content, h("p.hint", runLink(run.id), about), checkVerdict(run, check));
  });
  return h("section.card.first.answer", h("h2", "The last check"), content);
}

function chartCard(signal, assay) {
  const section = h("section.card", { hidden: true });
  const load = () => get("/checks", { assay: assay.name, limit: CHARTED });
  follow(signal, news, load, ({ items }) => {
    section.hidden = !items.some(({ distance }) => distance !== null);
    const hint = h("p.hint", "The limits start anew with each calibration. Tap a point to open its run.");
    fill(section, !section.hidden && [h("h2", "Control chart"), controlChart(items.reverse()), hint]);
  });
  return section;
}

function controlChart(checks) {
  const times = checks.map(({ measured_at }) => Date.parse(measured_at));
  // A Pi has no clock battery, so its times may go back.
  const dated = times.length > 1 && times.every((time, i) => i === 0 || time > times[i - 1]);
  const points = checks.map((check, i) => ({
    ...check,
    x: dated ? times[i] : check.run_id,
    look: (!check.excluded && check.verdict) || "void",
  }));
  const ticks = { maxRotation: 0, autoSkipPadding: 24, precision: 0 };
  const x = dated
    ? axis("Measured", { type: "time", ticks, time: { minUnit: "minute", tooltipFormat: "yyyy-MM-dd HH:mm" } })
    : axis("Run", { ticks });
  return limitChart("Control chart", points, x);
}

function historyCard(signal, assay) {
  const row = (check) => [
    runLink(check.run_id),
    [moment(check.measured_at), h("small", check.operator)],
    briefCheck(check),
    check.distance !== null && `${figure(check.distance)} of ${figure(check.limit)}`,
  ];
  const header = ["Run", "When", "Verdict", "Distance and limit"];
  const show = (checks) =>
    checks.length ? table("Checks", header, checks.map(row), "wrapping") : h("p.hint", "None yet.");
  const query = () => ({ assay: assay.name, limit: 10 });
  return card("All checks", pager(signal, { path: "/checks", query, key: news, show }));
}
