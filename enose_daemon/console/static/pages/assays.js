// Assays: the questions that the instrument answers. Making one, and retiring one.
import { agreed, button, field, form, offer, submit, textInput } from "../base/controls.js";
import { remove, send } from "../base/daemon.js";
import { card, columns, facts, fill, h, tag } from "../base/dom.js";
import { drafted } from "../base/drafts.js";
import { chooseAssay, DEFAULT_ASSAY, follow, live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { printLink } from "../base/saving.js";
import { figure, listed, moment, PHASES } from "../base/words.js";
import { assayLink, KINDS } from "../parts/assay.js";

const LONGEST_PHASE_S = 86400;
const ABOUT = {
  identity: "It is trained on runs of two or more classes, and names the class of a sample.",
  conformity: "It is trained on good runs only, and fails a sample that is unlike them.",
  quantity: "It is trained on runs of known amounts, and estimates a sample's amount.",
};
const REFERENCES = {
  identity: "One of its classes, cheap and always the same. Assays with the same one are calibrated together.",
  conformity: "The name of the good product. If it is another assay's reference too, they are calibrated together.",
  quantity: "The name of its standards.",
};

export function assaysPage(signal) {
  const [list, references] = [h("ul.stack"), h("datalist", { id: "references" })];
  const current = () => live.assays;
  follow(signal, current, current, (assays) => {
    const retiredLast = assays.toSorted((a, b) => Boolean(a.retired_at) - Boolean(b.retired_at));
    fill(list, retiredLast.map(tile));
    offer(references, [...new Set(assays.map(({ reference }) => reference).filter(Boolean))]);
  });
  const about = h("p.hint", "An assay is one question, with its own training runs, reference and model.");
  return columns(card("New assay", about, making(), references), card("Assays", list));
}

function making() {
  const kinds = Object.entries(KINDS).map(([value, question]) => h("option", { value }, `${question} (${value})`));
  const seconds = (min) => h("input", { type: "number", min, max: LONGEST_PHASE_S, step: "any" });
  const controls = {
    name: textInput({ required: true }),
    kind: h("select", kinds),
    unit: textInput({ placeholder: "Such as % or ppm" }),
    rate: h("input", { type: "number", min: 0.01, max: 25, step: "any", placeholder: "1" }),
    reference: textInput({ list: "references" }),
    baseline: seconds(1),
    test: seconds(1),
    clean: seconds(0),
    adaptive: offer(h("select"), ["yes", "no"], { empty: "as configured" }),
  };
  for (const [key, control] of Object.entries(controls)) drafted(`assay-${key}`, control);
  const { name, kind, unit, rate, reference, adaptive } = controls;
  const particulars = h("div.stack");
  const number = (control) => (control.value === "" ? null : control.valueAsNumber);

  function showKind() {
    const rateHint = "The share of good runs that may fail. A lower one lets more faults pass.";
    fill(
      particulars,
      h("p.hint", ABOUT[kind.value]),
      kind.value === "quantity" && field("Unit", unit),
      kind.value === "conformity" && field("False alarms, %", rate, rateHint),
      field("Reference (optional)", reference, REFERENCES[kind.value]),
    );
  }

  async function create() {
    const phases = Object.keys(PHASES).map((phase) => [`${phase}_s`, number(controls[phase])]);
    const made = await send("/assays", {
      name: name.value,
      kind: kind.value,
      reference: reference.value.trim(),
      unit: kind.value === "quantity" ? unit.value.trim() : null,
      false_alarm_rate: kind.value === "conformity" && rate.value !== "" ? number(rate) / 100 : null,
      cycle: { ...Object.fromEntries(phases), adaptive: adaptive.value ? adaptive.value === "yes" : null },
    });
    for (const control of Object.values(controls)) control.put(control === kind ? kind.value : "");
    await chooseAssay(made.name);
    location.hash = "#train";
  }

  kind.onchange = showKind;
  showKind();
  const cycle = h(
    "details",
    h("summary", "Its own cycle"),
    h("p.hint", "What is left empty is as in the daemon's configuration."),
    h(
      "div.tiles",
      Object.entries(PHASES).map(([phase, words]) => field(`${words}, s`, controls[phase])),
      field("End phases early", adaptive),
    ),
  );
  return form(
    create,
    field("Name", name),
    field("Question", kind),
    particulars,
    cycle,
    h("div.row", submit("Make the assay")),
  );
}

function tile(assay) {
  const { name, kind, model, cycle, retired_at, retired_by, notice } = assay;
  const state = retired_at ? tag("plain", "retired") : !model && tag("warn", "not trained");
  const retiring = button("Retire", () => retire(name));
  retiring.setAttribute("aria-label", `Retire ${name}`);
  const ways = !retired_at && [
    model && [assayLink("measure", name, "Measure"), assayLink("calibrate", name, "Calibrate")],
    assayLink("train", name, "Train"),
    model && printLink("Validation report", `/reports/models/${model.model_id}`),
    name !== DEFAULT_ASSAY && retiring,
  ];
  return h(
    "li.tile.stack",
    h("h3", name, " ", state),
    facts([
      ["Question", KINDS[kind]],
      ["Classes", listed(assay.classes)],
      ["Unit", assay.unit],
      ["False alarms", assay.false_alarm_rate && `${figure(100 * assay.false_alarm_rate)}\u00a0%`],
      ["Reference", assay.reference],
      ["Cycle", `${cycle.baseline_s} + ${cycle.test_s} + ${cycle.clean_s} s${cycle.adaptive ? " at most" : ""}`],
      ["Retired", retired_at && [moment(retired_at), retired_by].filter(Boolean).join(" · ")],
    ]),
    notice && h("p.banner.warn", notice),
    ways && h("div.row", ways),
  );
}

async function retire(name) {
  const consequence =
    "It takes no more runs, and this cannot be undone. Its runs, results and reports can still be read.";
  if (!(await agreed(`Retire ${name}?`, consequence, "Retire it"))) return;
  await remove(`/assays/${encodeURIComponent(name)}`);
  announce(`${name} is retired.`);
}
