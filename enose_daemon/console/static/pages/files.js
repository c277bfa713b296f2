// Files: importing recordings after a preview, and taking the lab's data out.
import setup from "../setup.js";
import { button, field, form, offer, submit, textInput, tick } from "../base/controls.js";
import { upload } from "../base/daemon.js";
import { card, fill, h } from "../base/dom.js";
import { downloadLink } from "../base/saving.js";
import { count } from "../base/words.js";
import { chooser, packed } from "../parts/choosing.js";
import { preview } from "../parts/preview.js";

const EXPORTS = [
  ["Runs", "/exports/runs.csv", "runs.csv", "CSV: labels, notes and flags"],
  ["Features", "/exports/features.csv", "features.csv", "CSV: a row for each run"],
  ["Answers", "/exports/predictions.csv", "predictions.csv", "CSV: every answer given"],
  ["Recordings", "/exports/recordings.zip", "recordings.zip", "A folder that imports again without loss"],
  ["Backup", "/backup", "enose-backup.db", "The whole database, with its models"],
];

export function filesPage() {
  const exports = EXPORTS.map(([text, path, name, about]) =>
    h("li.tile", downloadLink(text, path, name), h("small", about)),
  );
  return h("div.stack", importCard(), card("Export", h("ul.tiles.wide", exports)));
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
      "Redo an earlier import: exclude what it stored of these runs",
      h("input", { type: "checkbox", name: "replace", value: "true" }),
    ),
  );
  const again = h("div.row", { hidden: true }, submit("Preview again"));
  const settings = form(look, options, again);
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
    const mine = say("plain", `Reading ${count(files.length, "file")} …`);
    try {
      const made = await packed(files);
      if (mine !== newest) return;
      chosen = made;
    } catch (error) {
      return say("bad", `${error.message} Nothing was stored.`);
    }
    await look();
  }

  async function look() {
    if (!chosen) return;
    const { name, about, body } = chosen;
    const query = { ...Object.fromEntries(new FormData(settings)), name };
    const mine = say("plain", `Reading ${about} …`);
    again.hidden = true;
    try {
      const { runs, count: total } = await upload("/imports", { ...query, dry_run: true }, body);
      if (mine !== newest) return;
      say("plain", `Found ${count(total, "run")} in ${about}. Nothing is stored yet.`);
      fill(
        found,
        h(
          "div.row",
          button(`Import ${count(total, "run")}`, () => store(query, body), "primary"),
        ),
        preview(runs),
      );
    } catch (error) {
      if (mine !== newest) return;
      say("bad", `${error.message} Nothing was stored.`);
      options.open = true;
      again.hidden = false;
    }
  }

  async function store(query, body) {
    const { added, already_stored } = await upload("/imports", query, body);
    chosen = null;
    // Options that suited these files would misread the next.
    settings.reset();
    const repeats = already_stored ? ` Stored already, and not added again: ${already_stored}.` : "";
    say(
      "good",
      `Imported ${count(added, "run")}.${repeats} `,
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
      "Recordings or feature tables, as CSV, TSV, text, xlsx, LIBSVM or zip. Folders' names can give the labels. An import is all or nothing.",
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
