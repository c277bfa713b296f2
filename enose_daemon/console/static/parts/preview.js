// What an import would store.
import { bars, h, table, tag } from "../base/dom.js";
import { count, listed, PHASES } from "../base/words.js";

const ROWS_SHOWN = 200;

export function preview(entries) {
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
      bars([...byLabel].slice(0, ROWS_SHOWN).map(([label, runs]) => [label, runs / most, count(runs, "run")])),
    table("Preview", ["File", "Label", "Read as", "Phases", "Remarks"], entries.slice(0, ROWS_SHOWN).map(row)),
    entries.length > ROWS_SHOWN && h("p.hint", `${count(entries.length - ROWS_SHOWN, "more file")} read well too.`),
  ];
}

function row({ source, kind, rows, channels, labels, group, phases, remarks }) {
  return [
    source,
    [labels.length ? listed(labels) : tag("warn", "no label"), group && h("small", `Group: ${group}`)],
    [
      kind === "recording"
        ? `${count(rows, "row")} of ${count(channels.length, "sensor")}`
        : `${count(rows, "run")} of ${count(channels.length, "feature")}`,
      h("small", listed(channels, 8)),
    ],
    phases.map(({ phase, from_s, to_s }) =>
      h("small.whole", `${PHASES[phase]} ${Math.round(from_s)}–${Math.round(to_s)} s`),
    ),
    remarks.map((remark) => h("small", remark)),
  ];
}
