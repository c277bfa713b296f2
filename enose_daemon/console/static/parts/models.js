// The models: going back to one, exporting one, and importing another instrument's.
import setup from "../setup.js";
import { agreed, button } from "../base/controls.js";
import { get, send, upload } from "../base/daemon.js";
import { card, h, table, tag } from "../base/dom.js";
import { live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { downloadLink, printLink } from "../base/saving.js";
import { moment } from "../base/words.js";
import { severalAssays } from "./assay.js";
import { outcomeTag } from "./attempt.js";
import { checkSize, chooser } from "./choosing.js";
import { pager } from "./pager.js";

const KINDS = {
  training: "Trained",
  calibration: "Calibrated",
  array: "Sensors changed",
  import: "Imported",
  rebuild: "Corrected",
};

const CAUSES = { made: "It was made", operator: "Gone back to", board: "Its board came back" };
const inForce = () => live.status.model?.model_id;

/** Each time that a model came into force. */
export function activations(signal) {
  const row = ({ model_id, assay, cause, at, operator }) => [
    [`Model ${model_id}`, severalAssays() && h("small", assay)],
    moment(at),
    CAUSES[cause],
    operator,
  ];
  const show = (items) =>
    items.length
      ? table("Models put in force", ["Model", "When", "Why", "By"], items.map(row), "wrapping")
      : h("p.hint", "None yet.");
  return pager(signal, { path: "/activations", query: () => ({ limit: 6 }), key: inForce, show });
}

export function modelsCard(signal, assay) {
  const show = (models) =>
    models.length
      ? table("Models", ["Model", "Made", "Use", "File"], models.map(row), "wrapping")
      : h("p.hint", "None yet.");
  return card(
    "Models",
    pager(signal, {
      path: "/models",
      query: () => ({ assay: assay.name, limit: 6 }),
      key: inForce,
      complete: withProvenance,
      show,
    }),
    h(
      "div.row",
      chooser("Import a model", { accept: ".json" }, ([file]) => adopt(file, assay)),
    ),
  );
}

function withProvenance(models) {
  return Promise.all(
    models.map(async (model) => ({ ...model, ...(await get(`/models/${model.model_id}/provenance`)) })),
  );
}

function row({ model_id: id, kind, created_at, operator, in_force, invalid_reason, calibration }) {
  const doubted = calibration && calibration.outcome !== "accepted";
  const back = button("Go back", () => goBack(id));
  back.setAttribute("aria-label", `Go back to model ${id}`);
  return [
    id,
    [
      KINDS[kind],
      doubted && [kind === "calibration" ? " " : ", after a calibration that was ", outcomeTag(calibration)],
      h("small", [moment(created_at), operator].filter(Boolean).join(" · ")),
      invalid_reason && h("small", invalid_reason),
    ],
    in_force ? tag("good", "in force") : back,
    h(
      "span.row",
      downloadLink("Export", `/models/${id}/file`, `enose-model-${id}.json`),
      printLink("Validation", `/reports/models/${id}`),
    ),
  ];
}

async function goBack(id) {
  if (
    !(await agreed(`Go back to model ${id}?`, "It will give the answers from now on. No model is deleted.", "Go back"))
  )
    return;
  announce(`Model ${(await send(`/models/${id}/activate`)).model_id} is in force.`);
}

async function adopt(file, assay) {
  checkSize(file.name, file.size, setup.mostBytes.model);
  const consequence = "Its answers are uncertain until you calibrate it on this instrument. You can go back.";
  if (!(await agreed(`Put ${file.name} in force?`, consequence, "Import it"))) return;
  announce(
    `Model ${(await upload("/models/import", { assay: assay.name }, file)).model_id} is in force. Calibrate it next.`,
  );
}
