// Files: importing recordings after a preview, and taking the lab's data out.
import setup from "../setup.js";
import { button, field, form, offer, submit, textInput, tick } from "../base/controls.js";
import { get, upload } from "../base/daemon.js";
import { card, fill, h } from "../base/dom.js";
import { downloadLink } from "../base/saving.js";
import { count } from "../base/words.js";
import { chooser, packed } from "../parts/choosing.js";
import { outcome, preview } from "../parts/preview.js";

const TABLES = [
  ["Runs", "runs", "Labels, samples, notes, flags and conditions"],
  ["Features", "features", "Each sensor's response, a row for each run"],
  ["Fingerprints", "fingerprints", "All that a model takes from each curve"],
  ["Answers", "predictions", "Every answer given"],
];
const ARCHIVES = [
  ["Recordings", "/exports/recordings.zip", "recordings.zip", "A folder that imports again without loss"],
  ["Backup", "/backup", "enose-backup.db", "The whole database, with its models"],
];

export function filesPage() {
  const tables = TABLES.map(([text, table, about]) =>
    h(
      "li.tile",
      downloadLink(text, `/exports/${table}.xlsx`, `${table}.xlsx`),
      h("small", `${about}. For a spreadsheet; or `, downloadLink(`${text} as CSV`, `/exports/${table}.csv`, `${table}.csv`)),
    ),
  );
  const archives = ARCHIVES.map(([text, path, name, about]) =>
    h("li.tile", downloadLink(text, path, name), h("small", about)),
  );
  return h("div.stack", importCard(), card("Export", h("ul.tiles.wide", tables, archives)));
}

/** Shown only in a lab that has several. */
function assayField() {
  const place = h("div");
  get("/assays").then(
    ({ items }) => {
      const names = items.map(({ name }) => name);
      if (names.length < 2) return;
      fill(place, field("Assay", offer(h("select", { name: "assay" }), names, { empty: "as the files say" })));
    },
    // The page's own banner tells of a daemon that does not answer.
    () => {},
  );
  return place;
}

function importCard() {
  const said = h("div", { role: "status" });
  const found = h("div.stack");
  const purpose = offer(h("select", { name: "purpose" }), ["training", "sample", "reference"], {
    empty: "automatic",
  });
  const options = h(
    "details",
    h("summary", "Reading options"),
    h(
      "div.tiles.wide",
      field("Store as", purpose, "by default training if it has a label, else sample"),
      setup.readOptions.map(optionField),
    ),
    tick(
      "Redo an earlier import: exclude what it stored of these files, and keep the edits made since",
      h("input", { type: "checkbox", name: "replace", value: "true" }),
    ),
  );
  const again = h("div.row", { hidden: true }, submit("Preview again"));
  const settings = form(look, assayField(), options, again);
  let chosen = null;
  let newest = 0;

  function say(tone, ...content) {
    fill(said, h(`p.banner.${tone}`, content));
    fill(found);
    return ++newest;
  }

  async function choose(files) {
    chosen = null;
    again.hidden = true;
    try {
      chosen = packed(files);
    } catch (error) {
      return say("bad", `${error.message} Nothing was stored.`);
    }
    await look();
  }

  async function look() {
    if (!chosen) return;
    const { about, body } = chosen;
    const query = Object.fromEntries(new FormData(settings));
    const mine = say("plain", `Reading ${about} …`);
    again.hidden = true;
    try {
      const report = await upload("/imports", { ...query, dry_run: true }, body);
      if (mine !== newest) return;
      say("plain", `Found ${count(report.count, "run")} in ${about}. Nothing is stored yet.`);
      const importing = button(`Import ${count(report.added, "run")}`, () => store(query, body), "primary");
      fill(found, outcome(report), report.added > 0 && h("div.row", importing), preview(report));
    } catch (error) {
      if (mine !== newest) return;
      say("bad", `${error.message} Nothing was stored.`);
      options.open = true;
      again.hidden = false;
    }
  }

  async function store(query, body) {
    const { added, already_stored, excluded } = await upload("/imports", query, body);
    chosen = null;
    // Options that suited these files would misread the next.
    settings.reset();
    const repeats = already_stored ? ` Stored already, and not added again: ${already_stored}.` : "";
    const replaced = excluded ? ` Excluded: ${count(excluded, "earlier run")}.` : "";
    say(
      "good",
      `Imported ${count(added, "run")}.${repeats}${replaced} `,
      h("a", { href: "#train" }, "Train"),
      " or ",
      h("a", { href: "#review" }, "review"),
      ".",
    );
  }

  // What is stored must be what was previewed.
  settings.oninput = () => {
    if (!chosen) return;
    say("plain", `The options have changed. Preview ${chosen.about} again.`);
    again.hidden = false;
  };
  return card(
    "Import",
    h(
      "p.hint",
      "Recordings or feature tables, as CSV, TSV, text, xlsx, LIBSVM, Bosch raw data or zip. The names of folders and files can give the labels. An import is all or nothing.",
    ),
    h(
      "div.row",
      chooser("Choose files", { multiple: true }, choose),
      chooser("Choose a folder", { webkitdirectory: true }, choose),
    ),
    said,
    settings,
    found,
  );
}

/** Named as the command's flag is, because the daemon's advice names that. */
function optionField({ name, help, choices }) {
  const control = choices ? offer(h("select", { name }), choices, { empty: "automatic" }) : textInput({ name });
  return field(`--${name.replaceAll("_", "-")}`, control, help);
}
