// The models: going back to one, exporting one, and importing another instrument's.
import setup from "../setup.js";
import { agreed, button } from "../base/controls.js";
import { send, upload } from "../base/daemon.js";
import { card, h, table, tag } from "../base/dom.js";
import { live } from "../base/live.js";
import { announce } from "../base/messages.js";
import { downloadLink } from "../base/saving.js";
import { moment } from "../base/words.js";
import { checkSize, chooser } from "./choosing.js";
import { pager } from "./pager.js";

const KINDS = {
  training: "Trained",
  calibration: "Calibrated",
  array: "Sensors changed",
  import: "Imported",
  rebuild: "Corrected",
};

export function modelsCard(signal) {
  const show = (models) =>
    models.length ? table("Models", ["Model", "Made", "Use", "File"], models.map(row)) : h("p.hint", "None yet.");
  return card(
    "Models",
    pager(signal, { path: "/models", query: () => ({ limit: 6 }), key: () => live.status.model?.model_id, show }),
    h(
      "div.row",
      chooser("Import a model", { accept: ".json" }, ([file]) => adopt(file)),
    ),
  );
}

function row({ model_id: id, kind, created_at, operator, in_force }) {
  const back = button("Go back", () => goBack(id));
  back.setAttribute("aria-label", `Go back to model ${id}`);
  return [
    id,
    [KINDS[kind], h("small", [moment(created_at), operator].filter(Boolean).join(" · "))],
    in_force ? tag("good", "in force") : back,
    downloadLink("Export", `/models/${id}/file`, `enose-model-${id}.json`),
  ];
}

async function goBack(id) {
  if (
    !(await agreed(`Go back to model ${id}?`, "It will give the answers from now on. No model is deleted.", "Go back"))
  )
    return;
  announce(`Model ${(await send(`/models/${id}/activate`)).model_id} is in force.`);
}

async function adopt(file) {
  checkSize(file.name, file.size, setup.mostBytes.model);
  const consequence = "Its answers are uncertain until you calibrate it on this instrument. You can go back.";
  if (!(await agreed(`Put ${file.name} in force?`, consequence, "Import it"))) return;
  announce(`Model ${(await upload("/models/import", {}, file)).model_id} is in force. Calibrate it next.`);
}
