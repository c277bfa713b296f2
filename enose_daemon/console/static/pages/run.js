// One run: its curves and results, what the model has made of it, and correcting it.
import { button } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, columns, facts, fill, h, pageLink, table } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { moment } from "../base/words.js";
import { answerable, conditions, faults, grounds, resultOf, teaching, verdict } from "../parts/answer.js";
import { severalAssays } from "../parts/assay.js";
import { bandCard } from "../parts/band.js";
import { checkOf, checkVerdict } from "../parts/checks.js";
import { curves, storedTrace } from "../parts/curves.js";
import { editorCard } from "../parts/editor.js";
import { briefFinding, combined, combinedOf, sampleName } from "../parts/finding.js";
import { fingerprint } from "../parts/fingerprint.js";
import { reportLinks } from "../parts/lots.js";
import { excerpt } from "../parts/notes.js";
import { runNews } from "../parts/series.js";

export function runPage(signal, id) {
  const [overview, pictures, band, result, print, history] = Array.from({ length: 6 }, () => h("div.stack"));
  const editor = Object.assign(editorCard(id), { hidden: true });
  const progress = () => live.run?.id === id && [live.run.state, live.run.phase, live.run.predicted_status];

  async function load() {
    const run = await get(`/runs/${id}`);
    const issued = await resultOf(run);
    const paths = [`/runs/${id}/results`, `/runs/${id}/use`, `/runs/${id}/labels`];
    const [results, use, labels] = await Promise.all(paths.map((path) => get(path)));
    const [sample, check] = await Promise.all([combinedOf(run), checkOf(run)]);
    return { run, ...issued, sample, check, results, use, labels, edits: (await get("/edits", { run: id })).items };
  }

  let drawn;
  async function draw(run, answer) {
    const label = run.label ?? (answer?.status === "ok" ? answer.label : null);
    const gist = JSON.stringify([run.state, run.has_curves, label, progress()]);
    if (gist === drawn) return;
    drawn = gist;
    const picture = run.has_curves && curves();
    fill(print, run.features && card("Fingerprint", fingerprint(run)));
    fill(band, run.has_curves && run.state === "done" && bandCard(run, label));
    const trace = picture && (await storedTrace(id));
    fill(pictures, picture || h("p.hint", "It has no stored curves."));
    if (picture) picture.draw(trace);
  }

  const again = follow(
    signal,
    () => [progress(), runNews()],
    load,
    ({ run, answer, provenance, sample, check, results, use, labels, edits }) => {
      fill(overview, about(run), conditions(run), faults(run), h("p", teaching(use)));
      const issued = [
        run.purpose === "check" ? checkVerdict(run, check) : verdict(run, answer),
        answer && grounds(answer, provenance),
      ];
      fill(
        result,
        card("Answer", issued, rescoring(run, results, again), reportLinks(run)),
        sample && h("section.card", { id: "combined" }, combined(sample)),
      );
      fill(history, labelHistory(labels), otherChanges(edits));
      editor.hidden = false;
      editor.show(run);
      return draw(run, answer);
    },
  );
  return h(
    "div.stack",
    h("p", pageLink("review", "← All runs")),
    columns([card(`Run ${id}`, overview, pictures), band, editor], [result, print, history]),
  );
}

/** A later model's answer is added to the record, so it is not asked merely because the run is looked at. */
function rescoring(run, results, asked) {
  const later = results.filter(({ rescored }) => rescored);
  const row = (result) => [
    [moment(result.issued_at), h("small", result.operator)],
    `Model ${result.model_id}`,
    briefFinding(result),
  ];
  const ask = async () => {
    await send(`/runs/${run.id}/rescore`);
    await asked();
  };
  return [
    later.length > 0 && [
      h("h3", "Later answers, beside the issued one"),
      table("Later answers", ["Asked", "By model", "Answer"], later.map(row)),
    ],
    answerable(run) && h("div.row", button("Ask the model in force", ask)),
  ];
}

function about(run) {
  return facts([
    ["Sample", sampleName(run)],
    ["Assay", severalAssays() && run.assay],
    ["Purpose", run.purpose],
    ["State", run.state + (run.excluded ? ", excluded" : "")],
    ["Measured", moment(run.measured_at)],
    ["Operator", run.operator],
    ["Test phase", run.exposure_s !== null && `${Math.round(run.exposure_s)} s`],
    ["Imported from", run.source],
  ]);
}

function labelHistory(labels) {
  const row = ({ at, label, excluded, operator }) => [
    moment(at),
    `${label ?? "none"}${excluded ? " (excluded)" : ""}`,
    operator,
  ];
  return labels.length > 0 && card("Its labels", table("Labels", ["When", "Label", "By"], labels.map(row)));
}

function otherChanges(edits) {
  const others = edits.filter(({ field }) => field !== "label" && field !== "excluded").reverse();
  const what = ({ field, before, after }) =>
    field === "question"
      ? "Did not know what it was"
      : [
          `${field.replaceAll("_", " ")}: ${after ? excerpt(after, [before ?? ""]) : "none"}`,
          before && h("small", `was: ${excerpt(before, [after ?? ""])}`),
        ];
  const row = (edit) => [moment(edit.at), what(edit), edit.operator];
  return others.length > 0 && card("Other changes", table("Changes", ["When", "What", "By"], others.map(row)));
}
