// Links to a lot's or a sample's results, and to their reports.
import { h, pageLink } from "../base/dom.js";
import { printLink } from "../base/saving.js";

export function resultsPlace({ lot, sample_id }) {
  return `results?${new URLSearchParams(Object.entries({ lot, sample_id }).filter(([, value]) => value))}`;
}

export function lotReport(lot, text = `Report of lot ${lot}`) {
  return printLink(text, "/reports/lot", { lot });
}

export function sampleReport({ sample_id, lot, assay }, text = `Report of sample ${sample_id}`) {
  return printLink(text, "/reports/sample", { sample_id, lot, assay });
}

export function lotLinks(lot) {
  return h("p.row", pageLink(resultsPlace({ lot }), `Results of lot ${lot}`), lotReport(lot));
}

/** For a run that has a sample id or a lot. */
export function reportLinks({ purpose, state, sample_id, lot }) {
  if (purpose !== "sample" || state !== "done" || !(sample_id || lot)) return null;
  return h("div.stack", sample_id && h("p", sampleReport({ sample_id, lot })), lot && lotLinks(lot));
}
