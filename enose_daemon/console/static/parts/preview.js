// What an import would store.
import { button } from "../base/controls.js";
import { bars, fill, h, table, tag } from "../base/dom.js";
import { count, listed, PHASES } from "../base/words.js";

// More rows than this at once would keep a tablet busy for seconds.
const ROWS_A_PAGE = 1000;
const MOST_BARS = 200;

/** What will be added, skipped and excluded. */
export function outcome({ added, already_stored, excluded, edits_kept, notices, skipped }) {
  const sentences = [
    `${count(added, "run")} will be added.`,
    already_stored > 0 && `Stored already, and not added again: ${already_stored}.`,
    excluded > 0 && `${count(excluded, "earlier run")} will be excluded.`,
    edits_kept > 0 && `The edits of ${count(edits_kept, "run")} are kept.`,
  ];
  return [
    h("p", sentences.filter(Boolean).join(" ")),
    notices.map((notice) => h("p.banner.warn", notice)),
    skipped.length > 0 && paged("Skipped", [`Skipped: ${skipped.length}`], skipped, (why) => [why]),
  ];
}

export function preview({ runs: entries }) {
  const byLabel = new Map();
  for (const entry of entries) {
    const name = entry.label ?? (entry.labels.length ? "(tables with several labels)" : "(no label)");
    byLabel.set(name, (byLabel.get(name) ?? 0) + entry.count);
  }
  const most = Math.max(...byLabel.values());
  const layouts = new Set(entries.map(({ channels }) => JSON.stringify(channels))).size;
  return [
    layouts > 1 &&
      h("p.banner.warn", `These files have ${layouts} different sets of sensors. A model is trained on one set.`),
    byLabel.size > 1 &&
      bars([...byLabel].slice(0, MOST_BARS).map(([label, runs]) => [label, runs / most, count(runs, "run")])),
    paged("Preview", ["File", "Label", "Read as", "Phases", "Remarks"], entries, row),
  ];
}

function paged(name, header, items, cells) {
  const place = h("div.stack");
  const show = (first) => {
    const end = Math.min(first + ROWS_A_PAGE, items.length);
    const turning = h(
      "div.row",
      first > 0 && button("Previous", () => show(first - ROWS_A_PAGE)),
      h("span", `${first + 1} to ${end} of ${items.length}`),
      end < items.length && button("Next", () => show(end)),
    );
    fill(place, items.length > ROWS_A_PAGE && turning, table(name, header, items.slice(first, end).map(cells)));
  };
  show(0);
  return place;
}

function row({ source, kind, rows, channels, conditions, labels, group, phases, remarks }) {
  return [
    source,
    [labels.length ? listed(labels) : tag("warn", "no label"), group && h("small", `Group: ${group}`)],
    [
      kind === "features"
        ? `${count(rows, "run")} of ${count(channels.length, "feature")}`
        : `${count(rows, "row")} of ${count(channels.length, "sensor")}${kind === "levels" ? ", as levels" : ""}`,
      h("small", listed(channels, 8)),
      conditions.length > 0 && h("small", `Conditions: ${listed(conditions, 4)}`),
    ],
    phases.map(({ phase, from_s, to_s }) =>
      h("small.whole", `${PHASES[phase]} ${Math.round(from_s)}–${Math.round(to_s)} s`),
    ),
    remarks.map((remark) => h("small", remark)),
  ];
}
