// How a conformity or a quantity model did on runs that were left out of its training.
import { h, runLinks } from "../base/dom.js";
import { axis, INK, openRun, plot, WARM } from "../base/plot.js";
import { count, figure, percent } from "../base/words.js";
import { amountName } from "./amounts.js";
import { limitChart } from "./limits.js";
import { headline, POOR, remarks } from "./report.js";

// An amount that is typically further off than this is not good news.
const POOR_ERROR = 0.25;

/** What is wrong with a model of any kind, as the end of a sentence, or false. */
export function weakness({ conformity, quantity, balanced_accuracy }) {
  if (conformity) return conformity.passed < POOR && `only ${percent(conformity.passed)} of its good runs pass`;
  if (!quantity) return balanced_accuracy < POOR && `it scored only ${percent(balanced_accuracy)}`;
  if (quantity.median_error > POOR_ERROR) return `it is typically off by ${percent(quantity.median_error)}`;
  return quantity.within < POOR && `only ${percent(quantity.within)} of its intervals hold the true amount`;
}

export function validation(report, assay) {
  const weak = weakness(report);
  return [
    weak && h("p.banner.bad", `This model is weak: ${weak}. Check the runs below, or measure more runs.`),
    report.conformity ? ofStandard(report.conformity) : ofAmounts(report.quantity, assay),
    remarks(report),
  ];
}

function ofStandard({ limit, passed, runs }) {
  const points = runs.map((run, i) => ({ ...run, x: i + 1, limit, look: run.distance > limit ? "fail" : "pass" }));
  const beyond = points.filter(({ look }) => look === "fail").map(({ run_id }) => run_id);
  return [
    h("div.figures", headline(percent(passed), "of the good runs pass"), headline(figure(limit), "is the limit")),
    limitChart("Left-out distances against the limit", points, axis("Good run", { ticks: { precision: 0 } })),
    beyond.length > 0 && h("p", "Beyond the limit: ", runLinks(beyond)),
    h("p.hint", "Good runs cannot show how small a fault will fail. Measure a known bad sample to see that."),
  ];
}

function ofAmounts({ median_error, within, runs }, assay) {
  const missed = runs.filter((run) => !inside(run)).map(({ run_id }) => run_id);
  return [
    h(
      "div.figures",
      headline(percent(median_error), `median error, of ${count(runs.length, "run")}`),
      headline(percent(within), "inside their interval"),
    ),
    againstTrue(runs, assay),
    missed.length > 0 && h("p", "Outside their interval: ", runLinks(missed)),
  ];
}

function inside({ amount, low, high }) {
  return low !== null && low <= amount && amount <= high;
}

function againstTrue(runs, assay) {
  const estimated = runs.filter(({ predicted }) => predicted !== null);
  const points = (members) => members.map(({ run_id, amount, predicted }) => ({ x: amount, y: predicted, run_id }));
  const ends = [Math.min, Math.max].map((end) => end(...runs.map(({ amount }) => amount)));
  const line = { showLine: true, borderColor: "#7f8c95", borderWidth: 1, pointStyle: "line", pointRadius: 0 };
  const datasets = [
    { label: "Inside its interval", data: points(estimated.filter(inside)), backgroundColor: INK, pointRadius: 4 },
    {
      ...{ label: "Outside it", data: points(estimated.filter((run) => !inside(run))) },
      ...{ backgroundColor: WARM, pointStyle: "triangle", pointRadius: 6 },
    },
    { label: "Exact", data: ends.map((amount) => ({ x: amount, y: amount })), ...line },
  ];
  return plot("Predicted against true amounts, on left-out runs", {
    type: "scatter",
    data: { datasets: datasets.filter(({ data }) => data.length) },
    options: {
      scales: { x: axis(amountName("True", assay), { grace: "3%" }), y: axis(amountName("Predicted", assay)) },
      onClick: openRun,
      plugins: { legend: { display: true } },
    },
  });
}
