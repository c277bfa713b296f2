// Runs' distances against their limit: the control chart, and the left-out runs of a standard.
import { axis, BAD, INK, openRun, plot } from "../base/plot.js";

// Past this many times the limit, one far run would flatten the others on a linear axis.
const LINEAR_RANGE = 5;
const LOOKS = {
  pass: { label: "Within", backgroundColor: INK, borderColor: INK },
  fail: { label: "Beyond", backgroundColor: BAD, borderColor: BAD, pointStyle: "triangle", pointRadius: 6 },
  void: { label: "Excluded or not judged", borderColor: "#5c6770", pointStyle: "crossRot" },
};

/** `runs` are {x, run_id, distance, limit, look}, in order of x. The look is pass, fail or void. */
export function limitChart(description, runs, xAxis) {
  const measured = runs.filter(({ distance }) => distance !== null);
  const marks = Object.entries(LOOKS).map(([name, look]) => ({
    pointRadius: 4,
    ...look,
    data: measured.filter((run) => run.look === name).map(({ x, run_id, distance }) => ({ x, y: distance, run_id })),
  }));
  const limit = {
    ...{ label: "Limit", data: measured.map(({ x, limit }) => ({ x, y: limit })), showLine: true, stepped: "middle" },
    ...{
      borderColor: BAD,
      borderDash: [6, 4],
      borderWidth: 1.5,
      pointStyle: "line",
      pointRadius: measured.length > 1 ? 0 : 24,
    },
  };
  const far = measured.some((run) => run.distance > LINEAR_RANGE * run.limit);
  const y = axis("Distance", far ? { type: "logarithmic" } : { beginAtZero: true, grace: "5%" });
  return plot(description, {
    type: "scatter",
    data: { datasets: [...marks.filter(({ data }) => data.length), limit] },
    options: { scales: { x: { offset: true, ...xAxis }, y }, onClick: openRun, plugins: { legend: { display: true } } },
  });
}
