// Runs as points among the training runs.
import { get } from "../base/daemon.js";
import { fill, h } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { axis, openRun, plot, series } from "../base/plot.js";
import { runNews } from "./series.js";

const CLASSES_IN_LEGEND = 16;
const SURE = { pointStyle: "rectRot", backgroundColor: "#fff", pointRadius: 5, borderWidth: 1.5 };
export const CROSS = { pointStyle: "crossRot" };
export const HIGHLIGHT = { pointStyle: "rectRot", backgroundColor: "#ffd54a", borderWidth: 1.5 };

export function classMapCard(signal, assay) {
  const section = h("section.card", { hidden: true });
  let shown;
  follow(
    signal,
    runNews,
    () => live.status.model && get("/class-map", { assay: assay.name }),
    (map) => {
      if (JSON.stringify(map) === shown) return;
      shown = JSON.stringify(map);
      section.hidden = !map?.training.length;
      fill(section, !section.hidden && [h("h2", "Class map"), classMap(map)]);
    },
  );
  return section;
}

function classMap({ training, samples }) {
  const earlier = samples.slice(0, -1);
  const sure = ({ status }) => status === "ok";
  return [
    amongClasses("The latest samples among the training runs", training, [
      ["Latest sample", samples.slice(-1), samples.slice(-1).every(sure) ? HIGHLIGHT : { ...CROSS, borderWidth: 4 }],
      ["Samples", earlier.filter(sure), SURE],
      ["No result", earlier.filter((sample) => !sure(sample)), { ...CROSS, pointRadius: 5 }],
    ]),
    h(
      "p.hint",
      "Dots are training runs, and the marks are samples since the last training or calibration. Tap one to open it. ",
      "The map shows only how the classes differ: a strange smell can lie on one of them.",
    ),
  ];
}

/** A scatter plot of the training runs by class, under each [name, points, look] of `marked`. */
export function amongClasses(description, training, marked) {
  const labels = [...new Set(training.map(({ label }) => label))].sort();
  // Two classes differ along one line, so their runs are spread upwards in their order.
  const flat = labels.length === 2;
  const spread = (points) =>
    flat ? points.map((point, i) => ({ ...point, y: (i + 1) / (points.length + 1) })) : points;
  const classes = labels.map((label, i) => ({
    ...series(label, i, spread(training.filter((point) => point.label === label))),
    pointRadius: 2.5,
  }));
  const marks = marked
    .filter(([, points]) => points.length)
    .map(([label, points, look]) => ({
      ...{ label, data: spread(points), borderColor: "#16232c", borderWidth: 2, pointRadius: 7, order: -1 },
      ...look,
    }));
  const datasets = [...marks, ...classes];
  const name = ({ raw: { run_id, label, status = "ok" } }) => `Run ${run_id}: ${status === "ok" ? label : status}`;
  return plot(description, {
    type: "scatter",
    data: { datasets },
    options: {
      scales: { x: axis("Component 1"), y: axis("Component 2", { display: !flat }) },
      elements: { point: { hitRadius: 6 } },
      onClick: openRun,
      plugins: {
        legend: { display: true, labels: { filter: (item) => item.datasetIndex < marks.length + CLASSES_IN_LEGEND } },
        tooltip: { callbacks: { label: name } },
      },
    },
  });
}
