// Train: follow a plan, see the classes' balance, train, and see how well it went.
import { enable, field, form, offer, submit } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { bars, card, columns, fill, h, runLink } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { count, listed } from "../base/words.js";
import { faults } from "../parts/answer.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { guideCard } from "../parts/guide.js";
import { report } from "../parts/report.js";

const FEW_RUNS = 3;

export function trainPage(signal) {
  const guide = guideCard(signal);
  const trainer = trainerCard();
  const mishap = h("div", { role: "alert" });
  follow(
    signal,
    () => [live.run?.id, live.run?.state],
    () => get("/training"),
    (training) => {
      fill(mishap, live.run?.purpose === "training" && trouble(live.run));
      guide.show(training);
      trainer.show(training);
    },
  );
  return columns([mishap, guide, cycleCard(signal, onInstrument)], [trainer, reportCard(signal)]);
}

function trouble(run) {
  if (run.state === "failed") return h("p.banner.bad", `Run ${run.id} failed: ${run.failure}. Measure it again.`);
  const flagged = run.flags.length > 0 && !run.excluded;
  return (
    flagged &&
    h("div.banner.warn", runLink(run.id), " was flagged. If you exclude it, the plan measures it again.", faults(run))
  );
}

function trainerCard() {
  const balance = h("div.stack");
  const reference = h("select");
  const start = submit("Train the model");
  enable(start, false);
  const train = async () =>
    announce(
      `Model ${(await send("/train", { reference: reference.value || null })).model_id} is trained and in force.`,
    );
  const choice = field("Reference for calibrating", reference, "A class that is cheap, and always the same.");

  function show({ classes }) {
    const most = Math.max(...classes.map(({ runs }) => runs));
    const scarce = classes.filter(({ runs }) => runs < Math.max(FEW_RUNS, most / 2)).map(({ label }) => label);
    fill(
      balance,
      classes.length > 0 && bars(classes.map(({ label, runs }) => [label, runs / most, count(runs, "run")])),
      classes.length < 2
        ? h(
            "p.hint",
            "Training needs runs of two or more classes. Follow a plan, or ",
            h("a", { href: "#files" }, "import recordings"),
            ".",
          )
        : scarce.length > 0 &&
            h("p.banner.warn", `Few runs of ${listed(scarce)}. More would make their answers safer.`),
    );
    offer(
      reference,
      classes.map(({ label }) => label),
      { empty: "Choose later", chosen: reference.value || live.status.model?.reference },
    );
    enable(start, classes.length >= 2);
  }
  return Object.assign(card("Training runs", balance, form(train, choice, h("div.row", start))), { show });
}

function reportCard(signal) {
  const section = h("section.card", { hidden: true });
  const id = () => live.status.model?.model_id;
  follow(
    signal,
    id,
    () => id() && get(`/models/${id()}`, { runs: false }),
    (model) => {
      section.hidden = !model;
      const scores = model?.report
        ? report(model.report)
        : h("p.hint", "It was trained on another instrument, so there are no scores.");
      fill(section, model && [h("h2", `Accuracy of model ${model.model_id} at training`), scores]);
    },
  );
  return section;
}
