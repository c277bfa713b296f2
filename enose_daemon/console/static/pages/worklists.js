// Worklists: those that are open, those that were, and making a new one.
import { get } from "../base/daemon.js";
import { card, columns, h, pageLink, table, tag } from "../base/dom.js";
import { moment } from "../base/words.js";
import { forAssay } from "../parts/assay.js";
import { newWorklistCard } from "../parts/listing.js";
import { pager } from "../parts/pager.js";
import { followWorklists, MOST_OPEN, progressOf, worklistReminder } from "../parts/worklist.js";

const PAGE = 10;
const TITLES = { open: "Open", finished: "Finished", cancelled: "Cancelled" };

export function worklistsPage(signal) {
  const making = forAssay(signal, (_, assay) => newWorklistCard(assay));
  const lists = Object.entries(TITLES).map(([state, title]) => [title, listOf(signal, state)]);
  // A list is open before it is anything else, so these tell of every change.
  const open = () => get("/worklists", { state: "open", limit: MOST_OPEN });
  followWorklists(signal, open, () => lists.forEach(([, list]) => list.restart()));
  const cards = lists.map(([title, list]) => card(title, list));
  return h("div.stack", worklistReminder(signal), columns(making, cards));
}

function listOf(signal, state) {
  const row = (list) => [
    [
      pageLink(`worklists/${list.id}`, `Worklist ${list.id}`),
      list.kind !== "samples" && [" ", tag("plain", list.kind)],
    ],
    [list.name, h("small", [moment(list.created_at), list.operator].filter(Boolean).join(" · "))],
    progressOf(list),
  ];
  const header = ["Worklist", "Name", "Progress"];
  const show = (lists) =>
    lists.length ? table(`Worklists, ${state}`, header, lists.map(row), "wrapping") : h("p.hint", "None.");
  return pager(signal, { path: "/worklists", query: () => ({ state, limit: PAGE }), key: () => null, show });
}
