// The training runs: choosing which to train on, what a training would leave out, and training.
import { agreed, checkbox, enable, field, form, offer, submit, tick } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { bars, card, fill, h, pageLink } from "../base/dom.js";
import { recall, remember } from "../base/drafts.js";
import { follow, live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { count, listed } from "../base/words.js";
import { leftOut } from "./report.js";
import { runNews } from "./series.js";
import { weakness } from "./validation.js";

const FEW_RUNS = 3;
// For the kinds that have no classes.
const LEAST_RUNS = 6;
const NEEDS = {
  conformity: `Training needs ${LEAST_RUNS} or more good runs. Twenty, from several bottles and days, give a safer limit.`,
  quantity: `Training needs ${LEAST_RUNS} or more runs, of three or more amounts that span what you will measure.`,
};
const NO_RUNS = { array_id: null, runs: 0, classes: [], skipped: [], unresponsive: [] };

/** `loaded(runs)` is called with the board's training runs that a training would use. */
export function trainerCard(signal, assay, loaded) {
  const identity = assay.kind === "identity";
  const source = h("select", { onchange: () => show() });
  const sourceField = field("Train on", source, "Runs of different sensors cannot be trained together.");
  const balance = h("div.stack");
  const reference = h("select");
  const start = submit("Train the model");
  let choices = { items: [] };
  const blanks = () => recall(`blanks-${assay.name}`) ?? live.status.model?.blanks ?? [];
  const chosen = () => choices.items.find(({ array_id }) => array_id === Number(source.value)) ?? NO_RUNS;

  const again = follow(
    signal,
    () => [runNews(), live.status.instrument],
    () => get("/training/choices", { assay: assay.name, blank: blanks() }),
    (now) => {
      const id = chosen().array_id ?? now.default_array_id;
      choices = now;
      const option = (runs) => h("option", { value: runs.array_id, selected: runs.array_id === id }, describe(runs));
      fill(source, now.items.map(option));
      show();
      // With the board away, the plan goes on counting the runs of the board that was here last.
      const away = live.status.instrument !== "connected";
      loaded(now.items.find(({ connected, board }) => connected || (away && board)) ?? NO_RUNS);
    },
  );

  function blankTick(label) {
    const box = checkbox(blanks().includes(label));
    box.onchange = () => {
      remember(`blanks-${assay.name}`, [...blanks().filter((each) => each !== label), ...(box.checked ? [label] : [])]);
      again();
    };
    return tick(`${label} is a blank, such as clean air, and should give no response`, box);
  }

  function show() {
    const { runs, classes, skipped, unresponsive } = chosen();
    const labels = classes.map(({ label }) => label);
    sourceField.hidden = choices.items.length < 2;
    const counted = identity
      ? classBalance(classes)
      : [h("p.lead", count(runs, "usable run")), h("p.hint", NEEDS[assay.kind])];
    fill(balance, counted, leftOut(skipped, "would be left out"), identity && unresponsive.map(blankTick));
    offer(reference, labels, { empty: "Choose later", chosen: reference.value || live.assay.reference });
    enable(start, identity ? classes.length >= (live.status.model ? 1 : 2) : runs >= LEAST_RUNS);
  }

  async function train() {
    const { array_id, classes } = chosen();
    const taught = (label) => classes.some((each) => each.label === label);
    const ask = {
      assay: assay.name,
      ...(identity && { reference: reference.value || null, blanks: blanks().filter(taught) }),
    };
    const afresh = async () => {
      const lost = live.status.classes.filter((label) => !taught(label));
      const consequence = `The model in force knows ${listed(lost)}, and the new one will not. You can go back to it.`;
      if (lost.length && !(await agreed("Train without these classes?", consequence, "Train without them")))
        return null;
      return send("/train", { ...ask, array_id, from_scratch: lost.length > 0 });
    };
    // Given no array, the daemon keeps the classes of the model in force, or refuses if it cannot.
    const keeping = () =>
      send("/train", ask).catch((error) => (error.code === "classes-lost" ? afresh() : Promise.reject(error)));
    const trained = await (array_id === choices.default_array_id ? keeping() : afresh());
    if (!trained) return;
    const { model_id, report } = trained;
    const poor = weakness(report);
    const caveat = poor ? `, but ${poor}. Do not rely on it` : "";
    announce(`Model ${model_id} is trained and in force${caveat}.`, poor ? "warn" : "good");
  }

  enable(start, false);
  sourceField.hidden = true;
  const choice = field("Reference for calibrating", reference, "A class that is cheap, and always the same.");
  return card("Training runs", sourceField, balance, form(train, identity && choice, h("div.row", start)));
}

function describe({ board, connected, sensors, source, runs, classes }) {
  const origin = connected ? `This board (${board})` : board ? `Earlier sensors (${board})` : `Imported (${source})`;
  const labels = classes.map(({ label }) => label);
  return `${origin}, ${count(sensors, "sensor")}: ${listed(labels, 4) || count(runs, "usable run")}`;
}

function classBalance(classes) {
  const most = Math.max(...classes.map(({ runs }) => runs));
  const scarce = classes.filter(({ runs }) => runs < Math.max(FEW_RUNS, most / 2)).map(({ label }) => label);
  const ways = ["Follow a plan, or ", pageLink("files", "import recordings"), "."];
  return [
    classes.length > 0 && bars(classes.map(({ label, runs }) => [label, runs / most, count(runs, "run")])),
    classes.length < 2
      ? h("p.hint", "Training needs runs of two or more classes. ", ways)
      : scarce.length > 0 && h("p.banner.warn", `Few runs of ${listed(scarce)}. More would make their answers safer.`),
  ];
}
