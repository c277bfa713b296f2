// How a model did on runs that were left out of its training.
import { h, scrolling, table } from "../base/dom.js";
import { count, percent } from "../base/words.js";

// Past this a grid cannot be read, and the mistakes are listed.
const LARGEST_GRID = 24;

export function report({ classes, accuracy, balanced_accuracy, confusion, skipped }) {
  const labels = classes.map(({ label }) => label);
  const runs = classes.reduce((sum, each) => sum + each.runs, 0);
  return [
    h(
      "div.figures",
      figure(percent(accuracy), `right, of ${count(runs, "run")}`),
      figure(percent(balanced_accuracy), "with every class weighing the same"),
    ),
    h("p.hint", "Each run was answered by a model that had not seen it or its group."),
    skipped.map((each) => h("p.banner.warn", `${count(each.runs, "run")} not used: ${each.reason}.`)),
    labels.length > LARGEST_GRID ? mistakes(labels, confusion) : grid(labels, confusion),
  ];
}

function figure(value, meaning) {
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

function mistakes(labels, confusion) {
  const pairs = confusion.flatMap((row, truth) => row.map((runs, answer) => [labels[truth], labels[answer], runs]));
  const wrong = pairs.filter(([truth, answer, runs]) => runs && truth !== answer).sort((a, b) => b[2] - a[2]);
  return table("Confusion", ["Was", "Taken for", "Runs"], wrong);
}
