// How a model did on runs that were left out of its training.
import { h, runLinks, scrolling, table } from "../base/dom.js";
import { count, percent } from "../base/words.js";

// A model that is right less often than this, with every class weighing the same, is not good news.
export const POOR = 0.8;
// Past this a grid cannot be read, and only the mistakes are listed.
const LARGEST_GRID = 24;

export function report(scores) {
  const { classes, accuracy, balanced_accuracy, ok, wrong_ok, confusion, mistakes } = scores;
  const labels = classes.map(({ label }) => label);
  const runs = classes.reduce((sum, each) => sum + each.runs, 0);
  return [
    balanced_accuracy < POOR &&
      h("p.banner.bad", "This model is often wrong. Check the labels of the runs below, or measure more runs."),
    h(
      "div.figures",
      headline(percent(accuracy), `right, of ${count(runs, "run")}`),
      headline(percent(balanced_accuracy), "with every class weighing the same"),
      ok !== null && [
        headline(percent(ok), "were given as a result"),
        headline(count(Math.round(wrong_ok * runs), "run"), "given as a result, and wrong"),
      ],
    ),
    remarks(scores),
    labels.length <= LARGEST_GRID && grid(labels, confusion),
    mistakeList(labels, confusion, mistakes),
  ];
}

/** How the runs were scored, and what to know before trusting the figures. */
export function remarks({ by_group, notes, skipped }) {
  return [
    h("p.hint", `Each run was answered by a model that had not seen it${by_group ? " or its group" : ""}.`),
    notes.map((note) => h("p.banner.warn", note)),
    leftOut(skipped, "not used"),
  ];
}

/** A line for each reason that runs are left out of a training, with links to them. */
export function leftOut(skipped, words) {
  return skipped.map(({ runs, reason, run_ids }) =>
    h("p.banner.warn", `${count(runs, "run")} ${words}: ${reason}. `, runLinks(run_ids)),
  );
}

export function headline(value, meaning) {
  return h("p", h("b", value), " ", h("span.hint", meaning));
}

function grid(labels, confusion) {
  const cell = (truth) => (runs, answer) => h(`td.${runs === 0 ? "nil" : truth === answer ? "good" : "bad"}`, runs);
  const head = h(
    "tr",
    h("td"),
    labels.map((label) => h("th", { scope: "col" }, label)),
  );
  const rows = confusion.map((row, truth) => h("tr", h("th", { scope: "row" }, labels[truth]), row.map(cell(truth))));
  const caption = h("caption", "A row for what the run was, and a column for the answer");
  return scrolling("Confusion", h("table.confusion", caption, h("thead", head), h("tbody", rows)));
}

function mistakeList(labels, confusion, mistakes) {
  const pairs = confusion.flatMap((row, truth) => row.map((runs, answer) => [labels[truth], labels[answer], runs]));
  const wrong = pairs.filter(([truth, answer, runs]) => runs && truth !== answer).sort((a, b) => b[2] - a[2]);
  const row = ([truth, taken, runs]) => {
    const ids = mistakes.filter(({ label, answer }) => label === truth && answer === taken).map(({ run_id }) => run_id);
    return [truth, taken, ids.length ? runLinks(ids, 6) : count(runs, "run")];
  };
  return wrong.length > 0 && table("Mistakes", ["Was", "Taken for", "Runs"], wrong.map(row));
}
