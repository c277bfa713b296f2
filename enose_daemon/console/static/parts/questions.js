// The runs whose labels the model asks for.
import { button, field, form, offer, submit } from "../base/controls.js";
import { call, get, send } from "../base/daemon.js";
import { card, fill, h, runLink } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { chance, count, listed, moment } from "../base/words.js";

const GUESSES = 2;

/** `answered` is called when a run has got its label. */
export function questionsCard(signal, answered) {
  const list = h("div.stack");
  let shown;
  const key = () => [live.status.questions, live.status.model?.model_id, live.run?.id, live.run?.predicted_label];
  const again = follow(
    signal,
    key,
    () => get("/questions"),
    ({ items, budget, budget_left }) => {
      // An answer that is half given survives news that changes no question.
      const now = JSON.stringify([items.map(({ run }) => run.id), budget_left, live.status.classes]);
      if (now === shown) return;
      shown = now;
      const left = `The model asks ${count(budget, "question")} at most between calibrations, and has ${budget_left} left.`;
      fill(
        list,
        h("p.hint", items.length ? `Answer only if you know. ${left}` : "The model has no questions."),
        items.map(question),
      );
    },
  );

  function question({ run, candidates }) {
    const label = offer(h("select", { required: true }), live.status.classes, { empty: "Choose" });
    const confirm = async () => {
      await send(`/questions/${run.id}`, { label: label.value });
      announce(`Run ${run.id} is labelled ${label.value}.`);
      await Promise.all([again(), answered()]);
    };
    const dismiss = async () => {
      await call(`/questions/${run.id}`, {}, { method: "DELETE" });
      await again();
    };
    const guesses = listed(candidates.slice(0, GUESSES).map((each) => `${each.label} (${chance(each.probability)})`));
    const known = [moment(run.measured_at), run.group, run.note].filter(Boolean).map((fact) => ` · ${fact}`);
    const about = h("p.about", runLink(run.id), known, h("small", `Guesses: ${guesses}`));
    return form(
      confirm,
      h(
        "div.row.fields.question",
        about,
        field(`What was run ${run.id}?`, label),
        submit("Confirm"),
        button("I don't know", dismiss),
      ),
    );
  }
  return card("Questions", list);
}
