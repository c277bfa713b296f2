// Measure: start a sample, watch it, and read its answer beside the day's others.
import { field, form, textInput } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { columns, fill, h, pageLink, runLink, write } from "../base/dom.js";
import { drafted, recall, remember } from "../base/drafts.js";
import { follow, live, watch } from "../base/live.js";
import { moment } from "../base/words.js";
import { conditions, faults, grounds, resultOf, verdict } from "../parts/answer.js";
import { classMapCard } from "../parts/classmap.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { fingerprint } from "../parts/fingerprint.js";
import { latestSample, runNews, seriesCard } from "../parts/series.js";
import { starter } from "../parts/starter.js";

export function measurePage(signal) {
  const cycle = cycleCard(signal, (run) => run.purpose === "sample" || onInstrument(run));
  const page = columns([startCard(signal), cycle, seriesCard(signal)], [answerCards(signal), classMapCard(signal)]);
  page.classList.add("measuring");
  return page;
}

function startCard(signal) {
  const note = drafted("sample-note", textInput({ placeholder: "Such as a batch or vial number" }));
  const start = async () => {
    remember("started", (await send("/runs", { purpose: "sample", note: note.value })).id);
    note.put("");
  };
  // The sample of a run that did not finish is measured again, so what was typed for it comes back.
  follow(
    signal,
    () => [recall("started"), runNews()],
    () => recall("started") && get(`/runs/${recall("started")}`),
    (run) => {
      if (!run || run.state === "running") return;
      remember("started", null);
      if (run.state !== "done" && !note.value) note.put(run.note);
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
  const row = h("div.row.fields", field("Note on the sample (optional)", note), starter(signal, "Start measuring"));
  return h("section.card.first", h("h2", "Measure a sample"), untrained, form(start, row));
}

function answerCards(signal) {
  const title = h("h2", "Answer");
  const about = h("p.hint");
  const result = h("div", { id: "answer", role: "status" });
  const details = h("div.stack");
  const print = h("section.card", { hidden: true });
  let shownRun;

  function show({ run, answer, provenance }) {
    shownRun = run?.id;
    write(title, run && run.state !== "running" ? "Answer of the last sample" : "Answer");
    fill(about, run && [runLink(run.id), ` · ${moment(run.measured_at)}`, run.note && ` · ${run.note}`]);
    fill(
      result,
      run
        ? verdict(run, answer)
        : h("div.verdict.none", h("p.lead", "No answer yet"), h("p", "Put a sample in, and start measuring.")),
    );
    fill(details, provenance && grounds(answer, provenance), run && [faults(run), conditions(run)]);
    print.hidden = !run?.features;
    fill(print, run?.features && [h("h2", "Fingerprint"), fingerprint(run)]);
  }

  async function load() {
    const current = live.run?.purpose === "sample" ? live.run : null;
    // The answer of the run before goes at once, whether or not the new one ever arrives.
    if (current && current.id !== shownRun) [about, result, details, print].forEach((part) => fill(part));
    const run = current ?? (await latestSample());
    return { run, ...(run && (run.provisional ? { answer: run.provisional } : await resultOf(run))) };
  }

  const key = () => {
    const { label, status, confidence } = live.run?.provisional ?? {};
    return [runNews(), label, status, confidence];
  };
  follow(signal, key, load, show);
  return [h("section.card.first.answer", title, about, result, details), print];
}
