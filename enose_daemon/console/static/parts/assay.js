// Choosing an assay. While there is only the default one, the operator never meets the word.
import { field, offer } from "../base/controls.js";
import { fill, h, pageLink } from "../base/dom.js";
import { activeAssays, chooseAssay, live, watch } from "../base/live.js";

export const KINDS = { identity: "Which class is it?", conformity: "Pass or fail?", quantity: "How much?" };

/** Whether runs and results need to say which assay they are of. Retired ones count. */
export function severalAssays() {
  return live.assays.length > 1;
}

/** A link to a page, on which this assay is then chosen. */
export function assayLink(place, assay, text) {
  return pageLink(severalAssays() ? `${place}?${new URLSearchParams({ assay })}` : place, text);
}

/** The page that `build(signal, assay)` makes, under the chooser. It is made anew for each assay that is chosen. */
export function forAssay(signal, build) {
  const select = h("select", { onchange: () => chooseAssay(select.value) });
  const about = h("span.hint");
  const chooser = h("div.row.chooser", { hidden: true }, field("Assay", select), about);
  const page = h("div");
  let visit = new AbortController();
  let offered;
  let built;
  signal.addEventListener("abort", () => visit.abort());
  watch(signal, () => {
    if (!live.assay) {
      visit.abort();
      built = null;
      return fill(page);
    }
    const { name, kind } = live.assay;
    const names = activeAssays().map((each) => each.name);
    if (offered !== JSON.stringify([name, names])) {
      offered = JSON.stringify([name, names]);
      offer(select, names, { chosen: name });
      chooser.hidden = names.length < 2;
      fill(about, KINDS[kind], " · ", pageLink("assays", "All assays"));
    }
    if (built === name) return;
    built = name;
    visit.abort();
    visit = new AbortController();
    fill(page, build(visit.signal, live.assay));
  });
  return h("div.stack", chooser, page);
}
