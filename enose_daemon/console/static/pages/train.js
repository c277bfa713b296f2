// Train: follow a plan, see the classes' balance, train, and see how well it went.
import { get } from "../base/daemon.js";
import { columns, fill, h, pageLink, runLink } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { printLink } from "../base/saving.js";
import { faults } from "../parts/answer.js";
import { severalAssays } from "../parts/assay.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { guideCard } from "../parts/guide.js";
import { report } from "../parts/report.js";
import { trainerCard } from "../parts/trainer.js";
import { validation } from "../parts/validation.js";

export function trainPage(signal, assay) {
  const guide = guideCard(signal, assay);
  const mishap = h("div", { role: "alert" });
  const trainer = trainerCard(signal, assay, (training) => {
    fill(mishap, live.run?.purpose === "training" && live.run.assay === assay.name && flagged(live.run));
    guide.show(training);
  });
  const other =
    !severalAssays() &&
    h("p.hint", "Do you want pass or fail, or an amount? ", pageLink("assays", "Set up another question"), ".");
  return columns([mishap, guide, cycleCard(signal, onInstrument), other], [trainer, reportCard(signal, assay)]);
}

function flagged(run) {
  if (run.excluded || run.flags.every(({ flag }) => flag === "no-response")) return null;
  return h(
    "div.banner.warn",
    runLink(run.id),
    " was flagged. If you exclude it, an open plan measures it again.",
    faults(run),
  );
}

function reportCard(signal, assay) {
  const section = h("section.card", { hidden: true });
  const id = () => live.status.model?.model_id;
  const load = () => Promise.all([get(`/models/${id()}`, { runs: false }), get(`/models/${id()}/provenance`)]);
  follow(
    signal,
    id,
    () => (id() ? load() : []),
    ([model, provenance]) => {
      section.hidden = !model;
      fill(
        section,
        model && [
          scores(model, provenance, assay),
          h("p", printLink("Validation report", `/reports/models/${model.model_id}`)),
        ],
      );
    },
  );
  return section;
}

/** The scores are those of a training, and so stand under the number of the model that it made. */
function scores(model, { trained_model_id, corrected }, assay) {
  if (!model.report)
    return [
      h("h2", `Model ${model.model_id}`),
      h("p.hint", "It was trained on another instrument, so there are no scores."),
    ];
  const later = `Model ${model.model_id}, which is in force, descends from it`;
  return [
    h("h2", `${assay.kind === "identity" ? "Accuracy" : "Validation"} of model ${trained_model_id} at training`),
    corrected
      ? h("p.banner.warn", `${later}, but runs were corrected since. Train again to score the runs as they are now.`)
      : trained_model_id !== model.model_id && h("p.hint", `${later}, and has not been scored itself.`),
    assay.kind === "identity" ? report(model.report) : validation(model.report, assay),
  ];
}
