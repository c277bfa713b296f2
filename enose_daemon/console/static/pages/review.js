// Review: the model's questions, and the history of runs.
import { field, form, offer, submit, textInput } from "../base/controls.js";
import { card, h, runLink, table, tag } from "../base/dom.js";
import { live } from "../base/live.js";
import { count, moment } from "../base/words.js";
import { lastAnswer } from "../parts/answer.js";
import { pager } from "../parts/pager.js";
import { questionsCard } from "../parts/questions.js";

const PAGE = 25;
const LONGEST_NOTE = 80;
// Kept while a run is looked at, so that going back returns to the same place.
const filter = { search: "", purpose: "", state: "" };
const trail = [];

export function reviewPage(signal) {
  const search = textInput({ type: "search", value: filter.search, placeholder: "Label, answer, note, file …" });
  const purpose = offer(h("select"), ["sample", "training", "reference"], { empty: "any", chosen: filter.purpose });
  const state = offer(h("select"), ["done", "failed", "cancelled", "running"], { empty: "any", chosen: filter.state });
  const found = h("p.unseen", { role: "status" });
  const show = (runs) => {
    found.textContent = `${count(runs.length, "run")} shown`;
    return runs.length
      ? table("Runs", ["Run", "Measured", "Purpose", "Label", "Answer", "Note"], runs.map(row))
      : h("p.hint", "No runs were found.");
  };
  const key = () => [live.run?.id, live.run?.state, live.run?.predicted_status];
  const list = pager(signal, { path: "/runs", query: () => ({ ...filter, limit: PAGE }), key, show, trail });
  const find = () => {
    Object.assign(filter, { search: search.value.trim(), purpose: purpose.value, state: state.value });
    return list.restart();
  };
  purpose.onchange = state.onchange = find;
  const finder = form(
    find,
    h("div.row.fields", field("Search", search), field("Purpose", purpose), field("State", state), submit("Find")),
  );
  return h("div.stack", questionsCard(signal, list.restart), card("Runs", finder, found, list));
}

function row(run) {
  const note = run.note.length > LONGEST_NOTE ? `${run.note.slice(0, LONGEST_NOTE)}…` : run.note;
  return [
    h("span.whole", runLink(run.id)),
    [h("span.whole", moment(run.measured_at)), h("small", run.source ?? run.operator)],
    [run.purpose, run.excluded && [" ", tag("plain", "excluded")]],
    [run.label, run.group && h("small", run.group)],
    run.state === "done" ? lastAnswer(run) : tag(run.state === "failed" ? "bad" : "plain", run.state),
    note,
  ];
}
