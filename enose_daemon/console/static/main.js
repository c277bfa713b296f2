// Shows the page that the address names: #review, or #review/12 for one thing on it.
import { fill, h } from "./base/dom.js";
import { connect } from "./base/live.js";
import { clearMessages } from "./base/messages.js";
import { calibratePage } from "./pages/calibrate.js";
import { filesPage } from "./pages/files.js";
import { measurePage } from "./pages/measure.js";
import { reviewPage } from "./pages/review.js";
import { runPage } from "./pages/run.js";
import { sensorsPage } from "./pages/sensors.js";
import { trainPage } from "./pages/train.js";
import { showStanding } from "./parts/standing.js";

// A page is a function of a signal, which is aborted when the page is left, and the number in the address.
const PAGES = new Map([
  ["measure", measurePage],
  ["train", trainPage],
  ["calibrate", calibratePage],
  ["review", (signal, id) => (id ? runPage(signal, id) : reviewPage(signal))],
  ["sensors", sensorsPage],
  ["files", filesPage],
]);
let visit = new AbortController();

function showPage() {
  const [, asked, id] = location.hash.match(/^#(\w+)(?:\/(\d{1,15}))?$/) ?? [];
  const name = PAGES.has(asked) ? asked : "measure";
  const title = name[0].toUpperCase() + name.slice(1);
  visit.abort();
  visit = new AbortController();
  clearMessages();
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${name}` ? "page" : "false");
  }
  document.title = `${title} · enose`;
  const heading = h("h1.unseen", { tabindex: -1 }, title);
  fill(document.querySelector("main"), heading, PAGES.get(name)(visit.signal, id && Number(id)));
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
