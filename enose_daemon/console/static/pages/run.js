// One run: its curves and answer, and correcting it.
import { button, checkbox, field, form, offer, submit, textInput, tick } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, columns, facts, fill, h, table } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { moment } from "../base/words.js";
import { answerable, answerFor, faults, grounds, lastAnswer, verdict } from "../parts/answer.js";
import { curves, storedTrace } from "../parts/curves.js";
import { fingerprint } from "../parts/fingerprint.js";

const MAX_NOTE = 10000;

export function runPage(signal, id) {
  const [overview, editor, history, result] = [1, 2, 3, 4].map(() => h("div.stack"));

  async function load() {
    const run = await get(`/runs/${id}`);
    const [trace, labels] = await Promise.all([run.has_curves && storedTrace(id), get(`/runs/${id}/labels`)]);
    return { run, trace, labels };
  }

  const again = follow(
    signal,
    () => live.run?.id === id && [live.run.state, live.run.phase, live.run.predicted_status],
    load,
    ({ run, trace, labels }) => {
      const picture = trace && curves();
      fill(overview, card(`Run ${id}`, about(run), faults(run), picture || h("p.hint", "It has no stored curves.")));
      if (picture) picture.draw(trace);
      fill(result, card("Answer", answerOnRequest(run)), run.features && card("Fingerprint", fingerprint(run)));
      fill(history, labels.length > 0 && card("Its labels", labelHistory(labels)));
      // Made once, so that what is being typed is never lost.
      if (!editor.firstChild)
        fill(
          editor,
          card(
            "Correct it",
            correction(run, () => again()),
          ),
        );
    },
  );
  return h(
    "div.stack",
    h("p", h("a", { href: "#review" }, "← All runs")),
    columns([overview, editor], [result, history]),
  );
}

/** A newer model's answer goes on record as the run's, so it is not asked merely because the run is looked at. */
function answerOnRequest(run) {
  if (!answerable(run)) return verdict(run, null);
  const ask = async () => {
    const answer = await answerFor(run);
    fill(shown, verdict(run, answer), grounds(answer));
  };
  const last = run.predicted_status
    ? ["Last answer given: ", h("b", lastAnswer(run))]
    : "No answer has been asked for.";
  const shown = h("div.stack", h("p", last), h("div.row", button("Ask the model in force", ask)));
  return shown;
}

function about(run) {
  return facts([
    ["Purpose", run.purpose],
    ["State", run.state + (run.excluded ? ", excluded" : "")],
    ["Measured", moment(run.measured_at)],
    ["Operator", run.operator],
    ["Test phase", run.exposure_s !== null && `${Math.round(run.exposure_s)} s`],
    ["Imported from", run.source],
  ]);
}

function labelHistory(labels) {
  const row = ({ at, label, excluded, operator }) => [
    moment(at),
    `${label ?? "none"}${excluded ? " (excluded)" : ""}`,
    operator,
  ];
  return table("Labels", ["When", "Label", "By"], labels.map(row));
}

function correction(run, saved) {
  const { classes } = live.status;
  // Only a training run can bring in a class that the model lacks.
  const free = run.purpose === "training" || !classes.length;
  const required = run.purpose !== "sample";
  const label = free
    ? textInput({ value: run.label, required, list: "classes" })
    : offer(h("select", { required }), [...new Set([...classes, run.label].filter(Boolean))], {
        empty: "none",
        chosen: run.label,
      });
  const group = textInput({ value: run.group });
  const note = h("textarea", { rows: 3, maxlength: MAX_NOTE }, run.note);
  const excluded = checkbox(run.excluded);
  const values = () => ({
    label: label.value.trim() || null,
    group: group.value.trim() || null,
    note: note.value,
    excluded: excluded.checked,
  });
  let stored = values();

  async function save() {
    // Only what was changed here is sent, so that it does not undo somebody else's correction.
    const now = values();
    await send(
      `/runs/${run.id}`,
      Object.fromEntries(Object.entries(now).filter(([name, value]) => value !== stored[name])),
      "PATCH",
    );
    stored = now;
    announce(`Run ${run.id} is saved.`);
    await saved();
  }
  return form(
    save,
    h("div.row.fields", field("Label", label), field("Bottle or day", group)),
    offer(h("datalist", { id: "classes" }), classes),
    field("Note", note),
    tick("Exclude this run, so that no model learns from it", excluded),
    h("div.row", submit("Save"), h("span.hint", "A model that has learned from this run is rebuilt.")),
  );
}
