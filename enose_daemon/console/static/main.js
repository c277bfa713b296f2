// Shows the page that the address names: #review, #review/12 for one thing on it, or #results?lot=7.
import { fill, h } from "./base/dom.js";
import { chooseAssay, connect } from "./base/live.js";
import { clearMessages } from "./base/messages.js";
import { assaysPage } from "./pages/assays.js";
import { calibratePage } from "./pages/calibrate.js";
import { checkPage } from "./pages/check.js";
import { filesPage } from "./pages/files.js";
import { measurePage } from "./pages/measure.js";
import { resultsPage } from "./pages/results.js";
import { reviewPage } from "./pages/review.js";
import { runPage } from "./pages/run.js";
import { sensorsPage } from "./pages/sensors.js";
import { trainPage } from "./pages/train.js";
import { worklistPage } from "./pages/worklist.js";
import { worklistsPage } from "./pages/worklists.js";
import { forAssay } from "./parts/assay.js";
import { showStanding } from "./parts/standing.js";

// A page is a function of a signal, which is aborted when the page is left, and the address's number and query.
const PAGES = new Map([
  ["measure", (signal) => forAssay(signal, measurePage)],
  ["worklists", (signal, id) => (id ? worklistPage(signal, id) : worklistsPage(signal))],
  ["results", (signal, _, query) => resultsPage(signal, query)],
  ["check", (signal) => forAssay(signal, checkPage)],
  ["train", (signal) => forAssay(signal, trainPage)],
  ["calibrate", (signal, id) => forAssay(signal, (own, assay) => calibratePage(own, assay, id))],
  ["assays", assaysPage],
  ["review", (signal, id) => (id ? runPage(signal, id) : forAssay(signal, reviewPage))],
  ["sensors", sensorsPage],
  ["files", filesPage],
]);
let visit = new AbortController();

function showPage() {
  const [, place, asked, id, search] = location.hash.match(/^(#(\w+)(?:\/(\d{1,15}))?)(\?.*)?$/) ?? [];
  const query = new URLSearchParams(search);
  const name = PAGES.has(asked) ? asked : "measure";
  const title = name[0].toUpperCase() + name.slice(1);
  visit.abort();
  visit = new AbortController();
  clearMessages();
  if (query.has("assay")) {
    chooseAssay(query.get("assay"));
    // Or a reload would undo a later choice.
    history.replaceState(null, "", place);
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${name}` ? "page" : "false");
  }
  document.title = `${title} · enose`;
  const heading = h("h1.unseen", { tabindex: -1 }, title);
  fill(document.querySelector("main"), heading, PAGES.get(name)(visit.signal, id && Number(id), query));
  return heading;
}

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  showPage().focus({ preventScroll: true });
});
// A link to the page that is open changes no address, and so has to start the page afresh itself.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.getAttribute("href") !== (location.hash || "#measure")) return;
  history.replaceState(null, "");
  dispatchEvent(new HashChangeEvent("hashchange"));
});
showStanding();
showPage();
connect();
