// Correcting a run, while somebody at another screen may be doing the same.
import { checkbox, field, form, offer, submit, textInput, tick } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, fill, h } from "../base/dom.js";
import { recall, remember } from "../base/drafts.js";
import { assayNamed } from "../base/live.js";
import { announce } from "../base/messages.js";
import { amountIn, amountInput } from "./amounts.js";
import { classFor } from "./naming.js";

const MAX_NOTE = 10000;
const NAMES = {
  label: "label",
  group: "bottle or day",
  sample_id: "sample id",
  lot: "lot",
  expected: "expected class",
  amount: "amount",
  note: "note",
  excluded: "exclusion",
};

/** A card with a method show(run), to be called whenever the run has been read. */
export function editorCard(id) {
  const controls = {
    label: textInput({ list: "classes" }),
    group: textInput(),
    sample_id: textInput(),
    lot: textInput(),
    expected: textInput({ list: "classes" }),
    amount: amountInput(),
    note: h("textarea", { rows: 3, maxlength: MAX_NOTE }),
    excluded: checkbox(),
  };
  const classes = h("datalist", { id: "classes" });
  const clashes = h("div.stack", { role: "alert" });
  const property = (name) => (name === "excluded" ? "checked" : "value");
  const typed = () => eachField((name) => controls[name][property(name)]);
  const put = (values) => eachField((name) => (controls[name][property(name)] = values[name]));
  // `stored` is the run as the daemon had it when it was last read. What differs from it was typed here.
  let { stored, values } = recall(`run-${id}`) ?? {};
  let saving = null;
  let assay;
  const details = {
    sample_id: field("Sample id", controls.sample_id),
    lot: field("Lot", controls.lot),
    expected: field("Expected class", controls.expected),
    amount: field("Amount", controls.amount),
  };
  const keep = () => remember(`run-${id}`, { stored, values: typed() });
  if (values) put(values);

  function show(run) {
    // A reading that was overtaken by a save, or that the save's own reply will follow.
    if (saving || (stored?.measured_at === run.measured_at && run.version < stored.version)) return;
    const [now, before] = [fieldsOf(run), stored?.measured_at === run.measured_at ? stored : null];
    const mine = typed();
    const edited = (name) => before && mine[name] !== before[name] && mine[name] !== now[name];
    const clashing = Object.keys(NAMES).filter((name) => edited(name) && now[name] !== before[name]);
    if (clashing.includes("note")) mine.note = joined(before.note, now.note, mine.note);
    put(eachField((name) => (edited(name) ? mine[name] : now[name])));
    if (clashing.length)
      fill(
        clashes,
        clashing.map((name) => clash(name, now[name])),
      );
    stored = now;
    assay = assayNamed(run.assay);
    controls.label.required = run.purpose === "reference" || (run.purpose === "training" && assay.kind === "identity");
    details.sample_id.hidden = details.lot.hidden = run.purpose !== "sample";
    details.expected.hidden = run.purpose !== "sample" || assay.kind !== "identity";
    details.amount.hidden = assay.kind !== "quantity";
    offer(classes, assay.classes);
    keep();
  }

  async function save() {
    const { version, label } = stored;
    const now = typed();
    const changes = Object.fromEntries(Object.entries(now).filter(([name, value]) => value !== stored[name]));
    if ("amount" in changes) changes.amount = amountIn(changes.amount, assay);
    if (changes.label?.trim() && assay.kind === "identity")
      changes.label = await classFor(changes.label, await knownClasses(assay, label));
    if (changes.label === null) return;
    saving = send(`/runs/${id}`, { ...changes, version }, "PATCH");
    try {
      stored = fieldsOf(await saving);
      put(stored);
      fill(clashes);
      announce(`Run ${id} is saved.`);
    } finally {
      saving = null;
      show(await get(`/runs/${id}`));
    }
  }

  const correction = form(
    save,
    clashes,
    h("div.row.fields", field("Label", controls.label), field("Bottle or day", controls.group)),
    h("div.row.fields.even", Object.values(details)),
    classes,
    field("Note", controls.note),
    tick("Exclude this run, so that no model learns from it", controls.excluded),
    h("div.row", submit("Save"), h("span.hint", "A model that has learned from this run is rebuilt.")),
  );
  correction.addEventListener("input", keep);
  return Object.assign(card("Correct it", correction), { show });
}

function eachField(value) {
  return Object.fromEntries(Object.keys(NAMES).map((name) => [name, value(name)]));
}

/** As the controls hold them: a text area has no carriage returns. */
function fieldsOf(run) {
  const { note, excluded, version, measured_at } = run;
  const texts = eachField((name) => String(run[name] ?? ""));
  return { ...texts, note: note.replace(/\r\n?/g, "\n"), excluded, version, measured_at };
}

async function knownClasses(assay, own) {
  const taught = (await get("/training", { assay: assay.name })).classes.map(({ label }) => label);
  return [...new Set([...assay.classes, ...taught, own].filter(Boolean))];
}

function joined(before, theirs, mine) {
  return [theirs, mine.startsWith(before) ? mine.slice(before.length).trim() : mine].filter(Boolean).join("\n");
}

function clash(name, theirs) {
  return h(
    "p.banner.warn",
    name === "note"
      ? "Somebody changed the note while you were typing. It now holds their text and yours: check it, and save."
      : `Somebody changed the ${NAMES[name]} to “${theirs}” while you were typing. Saving puts yours in its place.`,
  );
}
