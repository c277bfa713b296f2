// Train: follow a plan, see the classes' balance, train, and see how well it went.
import { get } from "../base/daemon.js";
import { columns, fill, h, runLink } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { faults } from "../parts/answer.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { guideCard } from "../parts/guide.js";
import { report } from "../parts/report.js";
import { trainerCard } from "../parts/trainer.js";

export function trainPage(signal) {
  const guide = guideCard(signal);
  const mishap = h("div", { role: "alert" });
  const trainer = trainerCard(signal, (training) => {
    fill(mishap, live.run?.purpose === "training" && trouble(live.run, training));
    guide.show(training);
  });
  return columns([mishap, guide, cycleCard(signal, onInstrument)], [trainer, reportCard(signal)]);
}

function trouble(run, { skipped }) {
  if (run.state === "failed") return h("p.banner.bad", runLink(run.id), ` failed: ${run.failure}. Measure it again.`);
  const dropped = skipped.find(({ run_ids }) => run_ids.includes(run.id));
  if (dropped) return h("p.banner.warn", runLink(run.id), ` does not count: ${dropped.reason}. Measure it again.`);
  const flagged = run.flags.some(({ flag }) => flag !== "no-response") && !run.excluded;
  return (
    flagged &&
    h("div.banner.warn", runLink(run.id), " was flagged. If you exclude it, the plan measures it again.", faults(run))
  );
}

function reportCard(signal) {
  const section = h("section.card", { hidden: true });
  const id = () => live.status.model?.model_id;
  const load = () => Promise.all([get(`/models/${id()}`, { runs: false }), get(`/models/${id()}/provenance`)]);
  follow(
    signal,
    id,
    () => (id() ? load() : []),
    ([model, provenance]) => {
      section.hidden = !model;
      fill(section, model && scores(model, provenance));
    },
  );
  return section;
}

/** The scores are those of a training, and so stand under the number of the model that it made. */
function scores(model, { trained_model_id, corrected }) {
  if (!model.report)
    return [
      h("h2", `Model ${model.model_id}`),
      h("p.hint", "It was trained on another instrument, so there are no scores."),
    ];
  const later = `Model ${model.model_id}, which is in force, descends from it`;
  return [
    h("h2", `Accuracy of model ${trained_model_id} at training`),
    corrected
      ? h("p.banner.warn", `${later}, but runs were corrected since. Train again to score the runs as they are now.`)
      : trained_model_id !== model.model_id && h("p.hint", `${later}, and has not been scored itself.`),
    report(model.report),
  ];
}
