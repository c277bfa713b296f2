// Results: those of a lot or a sample, with replicates combined, and the reports to print.
import { button, field, form, submit, textInput } from "../base/controls.js";
import { get } from "../base/daemon.js";
import { card, fill, h, pageLink, runLinks, table } from "../base/dom.js";
import { follow } from "../base/live.js";
import { count, moment } from "../base/words.js";
import { severalAssays } from "../parts/assay.js";
import { briefFinding, combined, sampleName } from "../parts/finding.js";
import { lotReport, resultsPlace, sampleReport } from "../parts/lots.js";
import { runNews } from "../parts/series.js";

const ROWS_AT_ONCE = 200;
const RECENT_RUNS = 200;
const RECENT_SHOWN = 12;
// Past this, one sample's results are listed like a lot's.
const PANELS = 6;

export function resultsPage(signal, query) {
  const wanted = { lot: query.get("lot"), sample_id: query.get("sample_id") };
  const lot = textInput({ type: "search", value: wanted.lot });
  const sampleId = textInput({ type: "search", value: wanted.sample_id });
  const find = () => (location.hash = `#${resultsPlace({ lot: lot.value.trim(), sample_id: sampleId.value.trim() })}`);
  const fields = h("div.row.fields", field("Lot", lot), field("Sample id", sampleId), submit("Find"));
  const found = h("div.stack");
  if (wanted.lot || wanted.sample_id) {
    const show = ({ items }) => fill(found, items.length ? resultsOf(wanted, items) : nothing(wanted));
    follow(signal, runNews, () => get("/samples", wanted), show);
  }
  return h("div.stack", card("Find the results of a lot or a sample", form(find, fields)), found, recent(signal));
}

function nothing(wanted) {
  const advice = ["The whole id must match, in upper and lower case. ", pageLink("review", "Review"), " finds a part."];
  return h("p.banner.plain", { role: "status" }, `Nothing has been measured of ${sampleName(wanted)}. `, advice);
}

function resultsOf(wanted, samples) {
  if (wanted.sample_id && samples.length <= PANELS) return h("div.tiles.panels", samples.map(panel));
  const report = wanted.sample_id ? sampleReport(wanted) : lotReport(wanted.lot);
  const title = h("h2", `Results of ${sampleName(wanted)}`);
  return h("section.card", h("div.row.spread", title, report), tally(samples), sampleTable(samples, ROWS_AT_ONCE));
}

function panel(sample) {
  const links = [sampleReport(sample), sample.lot && pageLink(resultsPlace({ lot: sample.lot }), "The whole lot")];
  return h("section.card", severalAssays() && h("p.hint", sample.assay), combined(sample), h("p.row", links));
}

function tally(samples) {
  const share = (words, test) => samples.some(test) && `${samples.filter(test).length} ${words}`;
  const parts = [
    share("failed", ({ verdict }) => verdict === "fail"),
    share("with no result", ({ status }) => status !== "ok"),
    share("passed", ({ verdict }) => verdict === "pass"),
    share("measured, with no verdict", ({ status, verdict }) => status === "ok" && !verdict),
  ];
  return h("p.lead", { role: "status" }, `${count(samples.length, "result")}: ${parts.filter(Boolean).join(" · ")}`);
}

function sampleTable(samples, most) {
  const several = severalAssays();
  const row = (sample) => [
    sample.sample_id ? h("span.name", pageLink(resultsPlace(sample), sample.sample_id)) : "no id",
    ...(several ? [sample.assay] : []),
    briefFinding(sample),
    moment(sample.replicates.at(-1)?.measured_at),
    [
      runLinks(sample.replicates.map(({ run_id }) => run_id)),
      sample.excluded_run_ids.length > 0 && h("small", "Excluded: ", runLinks(sample.excluded_run_ids)),
    ],
    sample.sample_id && sampleReport(sample, "Report"),
  ];
  const header = ["Sample", ...(several ? ["Assay"] : []), "Result", "Measured", "Runs", "Print"];
  const showMore = () => list.replaceWith(sampleTable(samples, 5 * most));
  const more = samples.length > most && h("div.row", button(`Show more than these ${most}`, showMore));
  const list = h("div.stack", table("Results", header, samples.slice(0, most).map(row), "wrapping"), more);
  return list;
}

/** The lots, and the samples without one, that were measured last. */
function recent(signal) {
  const content = h("div");
  const tile = ([place, { lot, sample_id, measured_at }]) =>
    h("li.tile", pageLink(place, lot ? `Lot ${lot}` : `Sample ${sample_id}`), h("small", moment(measured_at)));
  const load = () => get("/results", { limit: RECENT_RUNS });
  follow(signal, runNews, load, ({ items }) => {
    const named = items.filter(({ lot, sample_id }) => lot || sample_id);
    const newest = new Map();
    for (const result of named) {
      const place = resultsPlace(result.lot ? { lot: result.lot } : result);
      if (!newest.has(place)) newest.set(place, result);
    }
    const ways = [pageLink("measure", "Measure"), " and ", pageLink("worklists", "Worklists"), " take them."];
    const none = h("p.hint", "None of the latest samples has an id or a lot. ", ways);
    fill(content, named.length ? h("ul.tiles.wide", [...newest].slice(0, RECENT_SHOWN).map(tile)) : none);
  });
  return card("Measured last", content);
}
