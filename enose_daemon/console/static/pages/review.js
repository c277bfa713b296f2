// Review: the model's questions, and the history of runs.
import { button, checkbox, field, form, offer, submit, textInput, tick } from "../base/controls.js";
import { card, h, runLink, table, tag } from "../base/dom.js";
import { assayNamed } from "../base/live.js";
import { count, moment, utcOffset, withUnit } from "../base/words.js";
import { briefAnswer, withResults } from "../parts/answer.js";
import { severalAssays } from "../parts/assay.js";
import { sampleName } from "../parts/finding.js";
import { excerpt } from "../parts/notes.js";
import { pager } from "../parts/pager.js";
import { questionsCard } from "../parts/questions.js";
import { runNews } from "../parts/series.js";

const PAGE = 25;
const NO_FILTER = { search: "", day: "", purpose: "", state: "" };

export function reviewPage(signal, assay) {
  // Kept with this entry of the browser's history: Back returns to the same place, and a link starts afresh.
  const { filter, trail, all } =
    history.state?.assay === assay.name ? history.state : { filter: { ...NO_FILTER }, trail: [] };
  const ofAll = checkbox(all);
  const controls = {
    search: textInput({ type: "search", placeholder: "Number, date, answer, label, note …" }),
    day: h("input", { type: "date", min: "1900-01-01", max: "8999-12-31" }),
    purpose: offer(h("select"), ["sample", "training", "reference", "check", "blank"], { empty: "any" }),
    state: offer(h("select"), ["done", "failed", "cancelled", "running", "excluded"], { empty: "any" }),
  };
  const put = (values) => Object.entries(controls).forEach(([name, control]) => (control.value = values[name]));
  const find = () => {
    for (const [name, control] of Object.entries(controls)) filter[name] = control.value.trim();
    return list.restart();
  };
  const clear = button("Show all", () => (put(NO_FILTER), find()));
  const found = h("p.unseen", { role: "status" });
  const query = () => ({
    ...filter,
    assay: ofAll.checked ? null : assay.name,
    ...(filter.state === "excluded" && { state: null, excluded: true }),
    utc_offset: utcOffset(filter.day || Date.now()),
    limit: PAGE,
  });
  const show = (runs) => {
    history.replaceState({ filter, trail, assay: assay.name, all: ofAll.checked }, "");
    clear.hidden = !Object.values(filter).some(Boolean);
    found.textContent = `${count(runs.length, "run")} shown`;
    return runs.length
      ? runTable(runs)
      : h("p.hint", `No runs were found${severalAssays() && !ofAll.checked ? ` of the assay ${assay.name}` : ""}.`);
  };
  put(filter);
  clear.hidden = true;
  const list = pager(signal, { path: "/runs", query, key: runNews, complete: withResults, show, trail });
  controls.day.onchange = controls.purpose.onchange = controls.state.onchange = ofAll.onchange = find;
  const fields = Object.entries(controls).map(([name, control]) =>
    field(name[0].toUpperCase() + name.slice(1), control),
  );
  const finder = form(
    find,
    h("div.row.fields", fields, submit("Find"), clear),
    severalAssays() && tick("Of all assays, the retired too", ofAll),
  );
  return h("div.stack", assay.kind === "identity" && questionsCard(signal, assay), card("Runs", finder, found, list));
}

function runTable(runs) {
  const notes = runs.map(({ note }) => note);
  const row = (run) => [
    [runLink(run.id), sampleName(run) ? h("small", sampleName(run)) : null],
    [h("span.whole", moment(run.measured_at)), h("small", run.source ?? run.operator)],
    [run.purpose, run.excluded && [" ", tag("plain", "excluded")], severalAssays() && h("small", run.assay)],
    [
      run.label,
      run.amount !== null && [run.label && " ", withUnit(run.amount, assayNamed(run.assay)?.unit)],
      run.group && h("small", run.group),
    ],
    briefAnswer(run),
    excerpt(run.note, notes),
  ];
  return table("Runs", ["Run", "Measured", "Purpose", "Label", "Answer", "Note"], runs.map(row), "wrapping");
}
