// A series of reference runs that ends in a calibration. The daemon keeps it as a worklist.
import { checkbox, field, form, offer, submit, tick } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { fill, h, write } from "../base/dom.js";
import { drafted } from "../base/drafts.js";
import { activeAssays, collecting, follow, live, watch } from "../base/live.js";
import { listed } from "../base/words.js";
import { amountName, amountsIn } from "./amounts.js";
import { starter } from "./starter.js";
import { followWorklists, latestWorklist, worklistGuide } from "./worklist.js";

const MOST_REFERENCES = 100;

/** Starts a series, leads through it, and says what came of it. Its method request() says whom to calibrate. */
export function seriesForm(signal, assay) {
  const shared = checkbox(true);
  const request = () => ({ assay: assay.name, shared: shared.checked && sharers(assay).length > 0 });
  const starting =
    assay.kind === "quantity" ? standardsForm(assay, () => again()) : referenceForm(signal, assay, shared, request);
  const guide = worklistGuide(signal, "references", () => again());
  const progress = h("div.stack", { role: "status" });
  let list;

  async function load() {
    const latest = await latestWorklist("references", assay);
    const attempt = latest?.calibration_id && (await get(`/calibrations/${latest.calibration_id}`));
    return [latest, attempt, collecting(), live.status.model?.model_id];
  }
  const again = followWorklists(signal, load, ([latest, attempt, going]) => {
    list = latest;
    const automatic = going && list?.state === "open" && list.automatic;
    guide.show(automatic ? null : list);
    fill(progress, list && standing(list, attempt, automatic));
    showForm();
  });
  const showForm = () => (starting.hidden = list === undefined || !live.status.model || !guide.hidden);
  watch(signal, showForm);
  return Object.assign(h("div.stack", progress, guide, starting), { request });
}

/** The other assays that a series of this one's reference can calibrate. */
function sharers({ name, kind }, label = live.status.model?.reference) {
  const shares = (other) => other.name !== name && other.kind !== "quantity" && other.model?.reference === label;
  return kind === "quantity" || !label
    ? []
    : activeAssays()
        .filter(shares)
        .map((other) => other.name);
}

function standing(list, attempt, automatic) {
  const { state, message, done, rows, running, next, closed_at } = list;
  if (automatic)
    return h(
      "p.lead",
      `Measuring ${(running ?? next)?.label ?? "the reference"}: run ${running?.number ?? done} of at most ${rows}`,
    );
  if (state === "open")
    return (
      list.automatic &&
      h("p.lead", "The reference runs stopped. Go on if the reference is still fresh, or cancel the series.")
    );
  const { model } = live.status;
  // An outcome has its own card, and is only spoken here. What became of the other assays has none.
  if (attempt)
    return [
      h("p.unseen", `Calibration ${attempt.id} was ${attempt.model_id ? "accepted" : "refused"}.`),
      attempt.model_id === model?.model_id && h("p.banner.plain", message),
    ];
  const overtaken = Date.parse(model?.created_at) > Date.parse(closed_at);
  return !overtaken && h("p.lead", `The reference runs stopped, and nothing was calibrated. ${message}`);
}

function referenceForm(signal, assay, shared, request) {
  const identity = assay.kind === "identity";
  const label = h("select", { required: true });
  const runs = h("input", { type: "number", min: 1, max: MOST_REFERENCES, value: identity ? 8 : 4, required: true });
  const [untilEnough, makeReference] = [checkbox(true), checkbox()];
  const changing = tick("Make this class the reference from now on", makeReference);
  const others = h("span");
  const sharing = tick(others, shared);

  function showTicks() {
    const names = sharers(assay, label.value);
    changing.hidden = [label.value, null].includes(live.status.model?.reference);
    sharing.hidden = !names.length;
    write(others, `Calibrate ${listed(names)} from the same runs`);
  }

  async function start() {
    await send("/calibrate", {
      ...{
        ...request(),
        collect: runs.valueAsNumber,
        until_enough: identity && untilEnough.checked,
        label: label.value,
      },
      ...{ shared: !sharing.hidden && shared.checked, make_reference: !changing.hidden && makeReference.checked },
    });
    location.hash = "#calibrate";
  }

  label.onchange = showTicks;
  const choices = () => live.assays.map(({ reference, classes, retired_at }) => [reference, classes, retired_at]);
  follow(
    signal,
    choices,
    () => live.status,
    ({ model, classes }) => {
      const labels = identity ? classes : [model?.reference].filter(Boolean);
      offer(label, labels, { empty: identity ? "Choose" : null, chosen: label.value || model?.reference });
      showTicks();
    },
  );
  const what = identity ? "a fresh reference" : "the good product";
  return form(
    start,
    h("p.hint", `Put ${what} in, and leave it there. The runs follow one another, and then the model is calibrated.`),
    h("div.row.fields", field("Reference", label), field("Runs", runs)),
    identity && tick("Stop sooner if another run would add little", untilEnough),
    changing,
    sharing,
    starter(signal, "Measure the reference"),
  );
}

function standardsForm(assay, made) {
  // What was typed stays: a lab calibrates with the same standards each time.
  const amounts = drafted(`standards-${assay.name}`, h("textarea", { rows: 4, required: true }));
  async function make() {
    await send("/worklists", { assay: assay.name, references: { amounts: amountsIn(amounts.value, assay) } });
    location.hash = "#calibrate";
    await made();
  }
  const hint = "A few, from low to high in the taught range. After the last one, the model is calibrated.";
  return form(
    make,
    field(`${amountName("Standards", assay)}, one a line`, amounts, hint),
    h("div.row", submit("Measure the standards")),
  );
}
