// Measure: start a sample, watch it, and read its answer.
import { field, form, textInput } from "../base/controls.js";
import { send } from "../base/daemon.js";
import { columns, fill, h, runLink, write } from "../base/dom.js";
import { follow, live, watch } from "../base/live.js";
import { moment } from "../base/words.js";
import { answerFor, faults, grounds, verdict } from "../parts/answer.js";
import { cycleCard, onInstrument } from "../parts/cycle.js";
import { fingerprint } from "../parts/fingerprint.js";
import { starter } from "../parts/starter.js";

export function measurePage(signal) {
  const page = columns([startCard(signal), cycleCard(signal, () => true)], answerCards(signal));
  page.classList.add("measuring");
  return page;
}

function startCard(signal) {
  const note = textInput({ placeholder: "Such as a batch or vial number" });
  const start = async () => {
    await send("/runs", { purpose: "sample", note: note.value });
    note.value = "";
  };
  const untrained = h("p.banner.plain", { hidden: true }, [
    "There is no model yet. ",
    h("a", { href: "#train" }, "Measure training runs"),
    " or ",
    h("a", { href: "#files" }, "import old recordings"),
    ", then train.",
  ]);
  watch(signal, () => (untrained.hidden = live.status?.model !== null));
  const row = h("div.row.fields", field("Note on the sample (optional)", note), starter(signal, "Start measuring"));
  return h("section.card.first", h("h2", "Measure a sample"), untrained, form(start, row));
}

function answerCards(signal) {
  const about = h("p.hint");
  const result = h("div", { id: "answer", role: "status" });
  const details = h("div.stack");
  const print = h("section.card", { hidden: true });
  let shownRun;

  function show({ run, answer }) {
    shownRun = run?.id;
    fill(about, run && [runLink(run.id), ` · ${moment(run.measured_at)}`, run.note && ` · ${run.note}`]);
    fill(
      result,
      run
        ? verdict(run, answer)
        : h("div.verdict.none", h("p.lead", "No answer yet"), h("p", "Put a sample in, and start measuring.")),
    );
    fill(details, answer?.provisional === false && grounds(answer), run && faults(run));
    print.hidden = !run?.features;
    fill(print, run?.features && [h("h2", "Fingerprint"), fingerprint(run)]);
  }

  async function load() {
    const { run } = live;
    // The answer of the run before goes at once, whether or not the new one ever arrives.
    if (run?.id !== shownRun) [about, result, details, print].forEach((part) => fill(part));
    return { run, answer: run && (run.provisional ?? (await answerFor(run))) };
  }

  const key = () => {
    const { run, status } = live;
    return [
      run?.id,
      run?.state,
      run?.label,
      run?.provisional?.label,
      run?.provisional?.status,
      run?.provisional?.confidence,
      status.model?.model_id,
      status.drift?.calibration_due,
    ];
  };
  follow(signal, key, load, show);
  const title = h("h2", "Answer");
  watch(signal, () => write(title, live.run && !onInstrument(live.run) ? "Answer of the last run" : "Answer"));
  return [h("section.card.first", title, about, result, details), print];
}
