// What every page shows at its top: whether the daemon and the board are there, the prompt, and the notices.
import { fill, h, pageLink, write } from "../base/dom.js";
import { live, watch } from "../base/live.js";
import { clock, count, PHASES } from "../base/words.js";
import { assayLink } from "./assay.js";
import { promptBar } from "./prompt.js";

const GONE = "The daemon does not answer, so what is shown may be out of date. The console keeps trying.";
// The pages that a notice leads to, by what it speaks of.
const WAYS = [
  [/confirm/i, "measure", "Go to Measure"],
  [/calibrat/i, "calibrate", "Go to Calibrate"],
  [/\btrain(ed)? again/i, "train", "Go to Train"],
  [/^Dead|^Warming/, "sensors", "Go to Sensors"],
];

export function showStanding() {
  const [link, questions, version] = ["#link", "#questions", "#version"].map((id) => document.querySelector(id));
  fill(document.querySelector("#prompt"), promptBar());
  watch(undefined, () => {
    const { status, up } = live;
    const [tone, text] = summary();
    link.className = `link ${tone}`;
    write(link, text);
    document.body.classList.toggle("gone", !up);
    say("#alarms", up ? alarms(status) : up === null ? [] : [["bad", GONE]]);
    say("#notices", up ? status.notices.map((notice) => ["warn", notice, ways(notice)]) : []);
    if (!up) return;
    questions.hidden = !status.questions;
    questions.setAttribute("aria-label", count(status.questions, "question"));
    write(questions, String(status.questions));
    write(version, `enose ${status.version} ·`);
  });
}

function summary() {
  const { status, up } = live;
  if (up === null) return ["busy", "Connecting"];
  if (!up) return ["bad", "No daemon"];
  if (status.instrument !== "connected") return ["bad", "No board"];
  if (!status.busy) return ["good", "Ready"];
  return [
    "busy",
    `${PHASES[status.phase] ?? "Busy"} ${status.seconds_left === null ? "" : clock(status.seconds_left)}`,
  ];
}

function alarms(status) {
  return [
    status.instrument !== "connected" && ["bad", `The board is not connected: ${status.instrument}`],
    status.storage !== "ok" && ["bad", `Nothing can be stored: ${status.storage}`],
  ].filter(Boolean);
}

function ways(notice) {
  // A notice of another assay than the chosen one starts with its name.
  const other = live.assays.find(({ name }) => notice.startsWith(`${name}: `));
  const link = (place, text) => (other ? assayLink(place, other.name, text) : pageLink(place, text));
  return WAYS.filter(([about]) => about.test(notice)).map(([, place, text]) => [" ", link(place, text)]);
}

function say(id, lines) {
  const region = document.querySelector(id);
  const banners = lines.map(([tone, ...content]) => h(`p.banner.${tone}`, content));
  if (region.textContent !== banners.map((banner) => banner.textContent).join("")) fill(region, banners);
}
