// The runs whose labels the model asks for, and saying what a run was.
import { button, field, form, offer, submit, textInput } from "../base/controls.js";
import { get, remove, send } from "../base/daemon.js";
import { card, fill, h, runLink } from "../base/dom.js";
import { assayNamed, follow, live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { chance, count, listed, moment } from "../base/words.js";
import { sampleName } from "./finding.js";
import { classFor } from "./naming.js";

const GUESSES = 2;

export function questionsCard(signal, assay) {
  const hint = h("p.hint");
  const list = h("div.stack");
  let forms = new Map();
  const key = () => [
    live.status.questions,
    live.status.last_edit_id,
    live.status.model?.model_id,
    live.run?.id,
    live.run?.predicted_label,
  ];
  follow(
    signal,
    key,
    () => get("/questions", { assay: assay.name }),
    ({ items, budget, budget_left }) => {
      const left = `The model asks ${count(budget, "question")} at most between calibrations, and has ${budget_left} left.`;
      fill(hint, items.length ? `Answer only if you know. ${left}` : "The model has no questions.");
      // An answer that is half given survives news of other questions.
      const before = [...forms.keys()].join();
      forms = new Map(
        items.map((item) => {
          const gist = JSON.stringify([item.run.id, item.run.version, live.status.classes]);
          return [gist, forms.get(gist) ?? question(item)];
        }),
      );
      if ([...forms.keys()].join() !== before) fill(list, [...forms.values()]);
    },
  );
  return card("Questions", hint, list);
}

function question({ run, candidates }) {
  const dismiss = async () => {
    await remove(`/questions/${run.id}`, { version: run.version });
    announce(`It is on record that run ${run.id} is not known.`);
  };
  const guesses = listed(candidates.slice(0, GUESSES).map((each) => `${each.label} (${chance(each.probability)})`));
  const known = [moment(run.measured_at), sampleName(run), run.group, run.note]
    .filter(Boolean)
    .map((fact) => ` · ${fact}`);
  const about = h(
    "p.about",
    runLink(run.id),
    known,
    h("small", run.predicted_status === "unknown" ? "It is like no class that was taught." : `Guesses: ${guesses}`),
  );
  return h("div.question", about, answerForm(run, button("I don't know", dismiss)));
}

/** The daemon refuses the answer if somebody has changed the run since it was shown. */
export function answerForm(run, ...more) {
  const { classes } = assayNamed(run.assay);
  const label = offer(h("select", { required: true }), classes, { empty: "Choose" });
  // No class has a name that is only a space.
  const another = h("option", { value: " " }, "Another class …");
  const name = textInput();
  const naming = Object.assign(field(`New class of run ${run.id}`, name), { hidden: true });
  label.append(another);
  label.onchange = () => (naming.hidden = !(name.required = another.selected));
  const confirm = async () => {
    const chosen = another.selected ? await classFor(name.value, classes) : label.value;
    if (chosen === null) return;
    await send(`/questions/${run.id}`, { label: chosen, version: run.version });
    announce(`Run ${run.id} is labelled ${chosen}.`);
  };
  return form(confirm, h("div.row.fields", field(`What was run ${run.id}?`, label), naming, submit("Confirm"), more));
}
