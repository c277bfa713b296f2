// A worklist's rows with what came of each, a page at a time.
import { button, enable } from "../base/controls.js";
import { get } from "../base/daemon.js";
import { card, fill, h, runLinks, table, tag } from "../base/dom.js";
import { follow, live } from "../base/live.js";
import { briefFinding, verdictTag } from "./finding.js";
import { contents } from "./worklist.js";

const PAGE = 50;

/** A card with a method show(list). It follows the row that is due, until the operator turns the page. */
export function rowsCard(signal) {
  const content = h("div");
  let list;
  let turnedTo;
  const page = () => turnedTo ?? Math.floor((((list.running ?? list.next)?.number ?? 1) - 1) / PAGE);
  const turn = (step) => () => {
    turnedTo = page() + step;
    return again();
  };
  const [earlier, later] = [button("Earlier rows", turn(-1)), button("Later rows", turn(1))];
  const turning = h("div.row", { hidden: true }, earlier, later);
  const again = follow(
    signal,
    // A row is done a moment before its result is issued.
    () => [live.status.last_edit_id, live.run?.predicted_status],
    () => list && get(`/worklists/${list.id}/rows`, { since: page() * PAGE, limit: PAGE }),
    (loaded) => {
      if (!loaded) return;
      const rows = loaded.items.map((row) => cells(row, list));
      fill(content, table("Rows", ["Row", "What", "Result", "Run"], rows, "wrapping"));
      turning.hidden = list.rows <= PAGE;
      enable(earlier, page() > 0);
      enable(later, loaded.next !== null);
    },
  );
  const show = (now) => {
    list = now;
    again();
  };
  return Object.assign(card("Rows", content, turning), { show });
}

function cells(row, list) {
  const about = [row.expected && `expected ${row.expected}`, row.note].filter(Boolean).join(" · ");
  return [
    row.number,
    [contents(row), about && h("small", about)],
    [outcome(row, list), row.remark && h("small", row.remark)],
    row.run_ids.length > 0 && runLinks(row.run_ids),
  ];
}

function outcome(row, list) {
  const { state, purpose, result, check } = row;
  if (state === "skipped")
    return [tag("plain", "skipped"), h("small", [row.skip_reason, row.skipped_by].filter(Boolean).join(" · "))];
  if (state === "running") return tag("plain", "measuring");
  if (state === "waiting" && list.state !== "open") return tag("plain", "not measured");
  if (state === "waiting") return row.number === list.next?.number && tag("plain", "next");
  if (purpose === "sample") return result ? briefFinding(result) : tag("plain", "not answered");
  if (purpose === "check") return check?.verdict ? verdictTag(check.verdict) : tag("warn", "no verdict");
  if (purpose === "blank") return row.carry_over ? tag("warn", "carry-over") : "no carry-over";
  return "measured";
}
