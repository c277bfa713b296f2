// The training plan: making one, and being led through it. The daemon keeps it as a worklist.
import { button, field, form, submit } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, fill, h, runLink } from "../base/dom.js";
import { drafted, remember } from "../base/drafts.js";
import { live } from "../base/live.js";
import { count, withUnit } from "../base/words.js";
import { amountName, amountsIn } from "./amounts.js";
import { classesIn } from "./naming.js";
import { followWorklists, latestWorklist, worklistGuide } from "./worklist.js";

const ROUNDS_SHOWN = 3;
const DROPPED_SHOWN = 3;
const IN_TURNS = "Measured in blocks, the sensors' drift would pass for";
const KINDS = {
  identity: { repeats: ["Runs of each", 5], about: `The plan takes the classes in turns. ${IN_TURNS} a smell.` },
  quantity: { repeats: ["Runs of each", 3], about: `The plan takes the amounts in turns. ${IN_TURNS} an amount.` },
  conformity: { repeats: ["Runs", 20], about: "Measure good product only. What you teach here is what will pass." },
};

/** A card with a method show(training), for the board's training runs as GET /training/choices gives them. */
export function guideCard(signal, assay) {
  let [training, list, rows] = [null, null, []];
  const making = planForm(
    assay,
    () => training,
    () => again(),
  );
  const guide = worklistGuide(signal, "training", () => again());
  const [ending, outline] = [h("div.stack", { role: "status" }), h("div.stack")];

  let read = { gist: null, rows: [] };
  async function load() {
    const latest = await latestWorklist("training", assay);
    const gist = JSON.stringify(latest);
    if (gist !== read.gist) read = { gist, rows: latest && latest.state !== "cancelled" ? await rowsOf(latest) : [] };
    return [latest, read.rows];
  }
  const again = followWorklists(signal, load, (loaded) => {
    [list, rows] = loaded;
    show();
    making.hidden = list?.state === "open";
  });

  function show() {
    // The worklist judges each run by itself. A training also leaves out some for how they compare with the others.
    const reasons = new Map(training?.skipped.flatMap(({ reason, run_ids }) => run_ids.map((id) => [id, reason])));
    const trainedSince = Date.parse(live.status.model?.created_at) > Date.parse(list?.closed_at);
    const dropped = trainedSince ? [] : rows.filter(({ state, run_id }) => state === "done" && reasons.has(run_id));
    guide.show(list && { ...list, done: list.done - dropped.length });
    fill(outline, list?.state === "open" && rounds(rows, list, dropped, assay));
    const why = ({ run_id }) => h("p", runLink(run_id), ` does not count: ${reasons.get(run_id)}.`);
    const redo = button(`Plan ${count(dropped.length, "run")} again`, () => planAgain(dropped));
    fill(
      ending,
      dropped.length > 0 &&
        h(
          "div.banner.warn.stack",
          dropped.slice(-DROPPED_SHOWN).map(why),
          h("div.row", redo, list.state === "open" && h("span", "It is excluded, and its row comes up again.")),
        ),
      list?.state === "finished" && list.done > 0 && !trainedSince && h("p.lead", "The plan is done. Train the model."),
    );
  }

  /** An open plan brings up the row of an excluded run again. A finished one is followed by a new one. */
  async function planAgain(dropped) {
    if (list.state === "open")
      for (const { run_id } of dropped) await send(`/runs/${run_id}`, { excluded: true }, "PATCH");
    else {
      const distinct = (key) => [...new Set(dropped.map((row) => row[key]))].filter((value) => value !== null);
      const [classes, amounts] = [distinct("label"), distinct("amount")];
      const repeats = Math.ceil(dropped.length / Math.max(classes.length + amounts.length, 1));
      const groups = distinct("group").slice(0, repeats);
      await send("/worklists", { assay: assay.name, training: { classes, amounts, repeats, groups } });
    }
    await again();
  }

  making.hidden = true;
  const showTraining = (loaded) => {
    training = loaded;
    making.suggest(training.classes.map(({ label }) => label));
    show();
  };
  return Object.assign(card("Training plan", ending, making, guide, outline), { show: showTraining });
}

function planForm(assay, training, made) {
  const {
    repeats: [repeatsName, usual],
    about,
  } = KINDS[assay.kind];
  const draft = (name, control) => drafted(`plan-${name}-${assay.name}`, control);
  const vials = draft("vials", h("textarea", { rows: 6, required: true }));
  const repeats = draft("repeats", h("input", { type: "number", min: 1, max: 200, value: usual, required: true }));
  const groups = draft("groups", h("textarea", { rows: 2 }));
  const { baseline_s, test_s, clean_s } = assay.cycle;
  const minutes = Math.ceil((baseline_s + test_s + clean_s) / 60);

  async function make() {
    const names = groups.value.split("\n").map((line) => line.trim());
    const plan = { repeats: repeats.valueAsNumber, groups: names.filter(Boolean) };
    if (assay.kind === "quantity") plan.amounts = amountsIn(vials.value, assay);
    if (assay.kind === "identity") {
      const taught = training()?.classes.map(({ label }) => label) ?? [];
      plan.classes = await classesIn(vials.value, [...live.status.classes, ...taught]);
      if (!plan.classes) return;
    }
    await send("/worklists", { assay: assay.name, training: plan });
    remember(`plan-vials-${assay.name}`, null);
    groups.put("");
    await made();
  }

  const suggest = (labels) => assay.kind === "identity" && (vials.defaultValue = labels.join("\n"));
  const content = [
    h("p.hint", about),
    assay.kind === "identity" &&
      field("Classes, one a line", vials, "Include the cheap reference that you will calibrate with."),
    assay.kind === "quantity" &&
      field(
        `${amountName("Amounts", assay)}, one a line`,
        vials,
        "Three or more. Outside their range there will be no result.",
      ),
    field(repeatsName, repeats, `A run takes up to ${count(minutes, "minute")}.`),
    field(
      "Bottles or days, one a line (optional)",
      groups,
      "Each gets an equal share of the runs, and is left out whole when the model is scored.",
    ),
    h("div.row", submit("Make the plan")),
  ];
  return Object.assign(form(make, content), { suggest });
}

async function rowsOf({ id }) {
  const rows = [];
  for (let since = 0; since !== null;) {
    const page = await get(`/worklists/${id}/rows`, { since });
    rows.push(...page.items);
    since = page.next;
  }
  return rows;
}

/** The rounds around the row that is due. A round holds every class or amount once. */
function rounds(rows, { running, next }, dropped, { unit }) {
  const width = new Set(rows.map(({ label, amount }) => label ?? amount)).size;
  if (width < 2) return null;
  const [due, total] = [(running ?? next)?.number ?? rows.length, rows.length / width];
  const first = Math.max(Math.min(Math.floor((due - 1) / width) - 1, total - ROUNDS_SHOWN), 0);
  const chip = (row) => {
    const name = row.label ?? withUnit(row.amount, unit);
    if (row.state === "skipped" || dropped.includes(row)) return h("li", h("s", name));
    return row.state === "done"
      ? h("li.done", "✓ ", name)
      : h("li", { "aria-current": row.number === due && "step" }, name);
  };
  const round = (number) =>
    h(
      "div.round",
      h("span.hint", `Round ${number + 1}`),
      h("ol", rows.slice(number * width, (number + 1) * width).map(chip)),
    );
  return Array.from({ length: Math.min(ROUNDS_SHOWN, total) }, (_, i) => round(first + i));
}
