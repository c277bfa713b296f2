// One calibration: its outcome, what moved, and where the reference lay before and after.
import { agreed, button } from "../base/controls.js";
import { send } from "../base/daemon.js";
import { facts, h, runLink, tag } from "../base/dom.js";
import { live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { axis, INK, plot, sensorAxis, series, short, WARM } from "../base/plot.js";
import { recordLink } from "../base/saving.js";
import { change, listed, moment } from "../base/words.js";

const TONES = { accepted: "good", forced: "warn", refused: "bad" };
const NAMED = 5;
const CLASSES_IN_LEGEND = 16;

export function outcomeTag({ outcome }) {
  return tag(TONES[outcome], outcome);
}

export function attemptView(attempt, newest) {
  const { id, run_ids, recognised_before, recognised_after } = attempt;
  const recognised = `${recognised_before} of ${run_ids.length} before${recognised_after === null ? "" : `, ${recognised_after} after`}`;
  return [
    h("div.row.spread", h("h2", `Calibration ${id} `, outcomeTag(attempt)), recordLink("Printable record", id)),
    attempt.objection && objection(attempt, newest),
    facts([
      ["When", moment(attempt.at)],
      ["Operator", attempt.operator],
      ["Reference", attempt.label],
      [
        "Model",
        attempt.model_id
          ? `${attempt.previous_model_id} → ${attempt.model_id}`
          : `${attempt.previous_model_id}, unchanged`,
      ],
      ["Recognised", recognised],
      ["Runs", run_ids.map((run, i) => [i > 0 && ", ", runLink(run)])],
    ]),
    h("h3", "What moved"),
    movement(attempt.moved),
  ];
}

function objection(attempt, newest) {
  if (attempt.outcome === "forced")
    return h("p.banner.warn", `The operator insisted, against this objection: ${attempt.objection}`);
  const open = newest && attempt.previous_model_id === live.status.model?.model_id;
  return h(
    "div.verdict.uncertain",
    h("p.lead", "Refused: the model is unchanged"),
    h("p", attempt.objection),
    open && [
      h("p", "Check the vial, and measure the reference again."),
      h(
        "div.row",
        button("Insist", () => insist(attempt), "danger"),
      ),
    ],
  );
}

async function insist({ label, run_ids }) {
  const risk = `If these runs were not of ${label}, later answers will be wrong. The record will say that you insisted, and you can go back.`;
  if (!(await agreed("Calibrate against the objection?", risk, "Calibrate anyway"))) return;
  const done = await send("/calibrate", { runs: run_ids, force: true });
  location.hash = "#calibrate";
  announce(`Model ${done.model_id} is in force.`);
}

function movement(moved) {
  const shares = moved.map((each) => ({ ...each, share: each.moved === null ? null : Math.expm1(each.moved) }));
  const most = shares.filter((each) => each.moved !== null).sort((a, b) => Math.abs(b.moved) - Math.abs(a.moved));
  const data = shares.map(({ share }) => share && 100 * share);
  const picture = plot("Change in each sensor's response", {
    type: "bar",
    data: {
      labels: moved.map(({ sensor }) => short(sensor)),
      datasets: [{ label: "Change, %", data, backgroundColor: data.map((value) => (value < 0 ? WARM : INK)) }],
    },
    options: { scales: { x: sensorAxis(moved.length), y: axis("Response, % change") } },
  });
  picture.classList.add("low");
  return [
    picture,
    h("p.hint", `Most: ${listed(most.slice(0, NAMED).map((each) => `${each.sensor} ${change(each.share)}`))}`),
  ];
}

export function projectionView({ training, before, after }) {
  const labels = [...new Set(training.map(({ label }) => label))].sort();
  const classes = labels.map((label, i) => ({
    ...series(
      label,
      i,
      training.filter((point) => point.label === label),
    ),
    pointRadius: 2.5,
  }));
  const marked = (label, data, look) => ({
    label,
    data,
    borderColor: "#16232c",
    borderWidth: 2,
    pointRadius: 7,
    order: -1,
    ...look,
  });
  const references = [
    marked("Reference before", before, { pointStyle: "crossRot" }),
    marked("Reference after", after, {
      pointStyle: "rectRot",
      backgroundColor: "#ffd54a",
      pointRadius: 6,
      borderWidth: 1.5,
    }),
  ].filter(({ data }) => data.length);
  const filter = (item) => item.datasetIndex < references.length + CLASSES_IN_LEGEND;
  return [
    h("h3", "Before and after (PCA)"),
    plot("The reference runs among the training runs, before and after", {
      type: "scatter",
      data: { datasets: [...references, ...classes] },
      options: {
        scales: { x: axis("Component 1"), y: axis("Component 2") },
        plugins: {
          legend: { display: true, labels: { filter } },
          tooltip: { callbacks: { label: ({ dataset, raw }) => `Run ${raw.run_id}: ${dataset.label}` } },
        },
      },
    }),
    h("p.hint", "Dots are training runs. After a good calibration the reference lies among those of its own class."),
  ];
}
