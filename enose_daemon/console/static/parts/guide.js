// Making a training plan, and being led through it.
import { agreed, button, field, form, submit, textInput } from "../base/controls.js";
import { send } from "../base/daemon.js";
import { card, fill, h, write } from "../base/dom.js";
import { drafted, remember } from "../base/drafts.js";
import { live } from "../base/live.js";
import { count } from "../base/words.js";
import { classesIn } from "./naming.js";
import { dropPlan, planSteps, savePlan } from "./plan.js";
import { starter } from "./starter.js";

const USUAL_CYCLE_MINUTES = 16;
const ROUNDS_SHOWN = 3;

/** A card with a method show(training). */
export function guideCard(signal) {
  let training;
  let next;
  const classes = drafted("plan-classes", h("textarea", { rows: 7, required: true }));
  const rounds = h("input", { type: "number", min: 1, max: 50, value: 5, required: true });
  const making = form(
    async () => {
      const labels = await classesIn(classes.value, [
        ...live.status.classes,
        ...training.classes.map(({ label }) => label),
      ]);
      if (!labels) return;
      savePlan(labels, rounds.valueAsNumber, training);
      remember("plan-classes", null);
      show(training);
      group.focus();
    },
    h("p.hint", "The plan takes the classes in turns. Measured in blocks, the sensors' drift would pass for a smell."),
    field("Classes, one a line", classes, "Include the cheap reference that you will calibrate with."),
    field("Runs of each", rounds, `A run takes about ${USUAL_CYCLE_MINUTES} minutes with the usual cycle.`),
    h("div.row", submit("Make the plan")),
  );

  const task = h("p.lead", { role: "status" });
  const outline = h("div.stack");
  const group = drafted("plan-group", textInput());
  const measuring = form(
    () => send("/runs", { purpose: "training", label: next.label, group: group.value.trim() || null }),
    field("Bottle or day (optional)", group, "Runs that share one are left out together when the model is scored."),
    starter(signal, "Measure it"),
  );
  const close = button("Close the plan", async () => {
    if (next && !(await agreed("Close the plan?", "The runs that were measured stay.", "Close it"))) return;
    dropPlan();
    show(training);
    classes.focus();
  });
  const leading = h("div.stack", task, measuring, outline, h("div.row", close));

  function show(loaded) {
    training = loaded;
    const steps = planSteps(training);
    making.hidden = Boolean(steps);
    leading.hidden = !steps;
    classes.defaultValue = training.classes.map(({ label }) => label).join("\n");
    if (!steps) return;
    next = steps.find((step) => !step.done);
    const underWay = live.run?.state === "running" && live.run.purpose === "training" && live.run.label === next?.label;
    write(task, next ? `${underWay ? "Measuring" : "Next"}: ${next.label}` : "The plan is done. Train the model.");
    measuring.hidden = !next;
    fill(outline, overview(steps, next));
  }

  making.hidden = leading.hidden = true;
  return Object.assign(card("Training plan", making, leading), { show });
}

function overview(steps, next) {
  const done = steps.filter((step) => step.done).length;
  const rounds = steps.at(-1).round + 1;
  const first = Math.max(Math.min((next?.round ?? rounds) - 1, rounds - ROUNDS_SHOWN), 0);
  const chip = (step) =>
    h(step.done ? "li.done" : "li", { "aria-current": step === next && "step" }, step.done && "✓ ", step.label);
  const row = (round) =>
    h(
      "div.round",
      h("span.hint", `Round ${round + 1}`),
      h("ol", steps.filter((step) => step.round === round).map(chip)),
    );
  return [
    h("progress", { value: done, max: steps.length, "aria-label": "Runs done" }),
    h("p.hint", `${done} of ${count(steps.length, "run")} done, in ${count(rounds, "round")}`),
    Array.from({ length: Math.min(ROUNDS_SHOWN, rounds) }, (_, i) => row(first + i)),
  ];
}
