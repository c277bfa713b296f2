// Measure: start a sample, watch it, and read its answer beside the day's others.
import { field, form, offer, textInput } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { columns, fill, h, pageLink, runLink, write } from "../base/dom.js";
import { drafted, recall, remember } from "../base/drafts.js";
import { follow, live, watch } from "../base/live.js";
import { moment } from "../base/words.js";
import { amountIn, amountInput, amountName } from "../parts/amounts.js";
import { conditions, faults, grounds, resultOf, verdict } from "../parts/answer.js";
import { classMapCard } from "../parts/classmap.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { combined, combinedOf, sampleName } from "../parts/finding.js";
import { fingerprint } from "../parts/fingerprint.js";
import { reportLinks } from "../parts/lots.js";
import { latestSample, runNews, seriesCard } from "../parts/series.js";
import { starter } from "../parts/starter.js";
import { worklistReminder } from "../parts/worklist.js";

export function measurePage(signal, assay) {
  const cycle = cycleCard(signal, (run) => isSampleOf(run, assay) || onInstrument(run));
  const page = columns(
    [startCard(signal, assay), cycle, seriesCard(signal, assay)],
    [answerCards(signal, assay), assay.kind === "identity" && classMapCard(signal, assay)],
  );
  page.classList.add("measuring");
  return page;
}

function isSampleOf(run, assay) {
  return run?.purpose === "sample" && run.assay === assay.name;
}

function startCard(signal, assay) {
  const controls = {
    sample_id: drafted("sample-id", textInput()),
    lot: drafted("sample-lot", textInput()),
    expected: drafted(`sample-expected-${assay.name}`, offer(h("select"), assay.classes, { empty: "Not said" })),
    amount: drafted(`sample-amount-${assay.name}`, amountInput()),
    note: drafted("sample-note", textInput()),
  };
  const { sample_id, lot, expected, amount, note } = controls;
  // The lot and its expected class stay for the next sample. An id that stayed would make that a replicate.
  const ownToASample = ["sample_id", "amount", "note"];
  const start = async () => {
    const run = await send("/runs", {
      ...{ purpose: "sample", assay: assay.name, sample_id: sample_id.value.trim(), lot: lot.value.trim() },
      ...{ expected: expected.value, amount: amountIn(amount.value, assay), note: note.value },
    });
    remember(`started-${assay.name}`, run.id);
    for (const name of ownToASample) controls[name].put("");
  };
  // The sample of a run that did not finish is measured again, so what was typed for it comes back.
  const started = () => recall(`started-${assay.name}`);
  follow(
    signal,
    () => [started(), runNews()],
    () => started() && get(`/runs/${started()}`),
    (run) => {
      if (!run || run.state === "running") return;
      remember(`started-${assay.name}`, null);
      if (run.state === "done" || ownToASample.some((name) => controls[name].value)) return;
      for (const name of ownToASample) controls[name].put(String(run[name] ?? ""));
    },
  );
  const expectedField = Object.assign(field("Expected class", expected), { hidden: !assay.classes.length });
  follow(
    signal,
    () => live.status.classes,
    () => live.status.classes,
    (classes) => {
      expectedField.hidden = !classes.length;
      offer(expected, classes, { empty: "Not said" });
    },
  );
  const untrained = h("p.banner.plain", { hidden: true }, [
    "There is no model yet. ",
    pageLink("train", "Measure training runs"),
    " or ",
    pageLink("files", "import old recordings"),
    ", then train.",
  ]);
  watch(signal, () => (untrained.hidden = live.status?.model !== null));
  const details = h(
    "div.row.fields.even",
    field("Sample id", sample_id),
    field("Lot", lot),
    expectedField,
    assay.kind === "quantity" && field(amountName("Stated amount", assay), amount),
  );
  const row = h("div.row.fields", field("Note on the sample (optional)", note), starter(signal, "Start measuring"));
  const title = h("div.row.spread", h("h2", "Measure a sample"), h("span.hint", "Every field is optional"));
  return h("section.card.first", title, untrained, worklistReminder(signal), form(start, details, row));
}

function answerCards(signal, assay) {
  const title = h("h2", "Answer");
  const about = h("p.hint");
  const result = h("div", { id: "answer", role: "status" });
  const details = h("div.stack");
  const print = h("section.card", { hidden: true });
  const replicates = h("section.card.first.answer", { hidden: true, id: "combined" });
  let shownRun;

  function show({ run, answer, provenance, sample }) {
    shownRun = run?.id;
    write(title, run && run.state !== "running" ? "Answer of the last sample" : "Answer");
    const known = run ? [sampleName(run), moment(run.measured_at), run.note].filter(Boolean) : [];
    fill(
      about,
      run && runLink(run.id),
      known.map((fact) => ` · ${fact}`),
    );
    fill(
      result,
      run
        ? verdict(run, answer)
        : h("div.verdict.none", h("p.lead", "No answer yet"), h("p", "Put a sample in, and start measuring.")),
    );
    fill(details, provenance && grounds(answer, provenance), run && [faults(run), conditions(run), reportLinks(run)]);
    replicates.hidden = !sample;
    fill(replicates, sample && combined(sample));
    print.hidden = !run?.features;
    fill(print, run?.features && [h("h2", "Fingerprint"), fingerprint(run)]);
  }

  async function load() {
    const current = isSampleOf(live.run, assay) ? live.run : null;
    // The answer of the run before goes at once, whether or not the new one ever arrives.
    if (current && current.id !== shownRun) [about, result, details, replicates, print].forEach((part) => fill(part));
    const run = current ?? (await latestSample(assay));
    if (!run || run.provisional) return { run, answer: run?.provisional };
    return { run, ...(await resultOf(run)), sample: await combinedOf(run) };
  }

  const key = () => {
    const { label, status, confidence, distance, amount } = live.run?.provisional ?? {};
    return [runNews(), label, status, confidence, distance, amount];
  };
  follow(signal, key, load, show);
  return [h("section.card.first.answer", title, about, result, details), replicates, print];
}
