// Making a worklist of samples: typed, pasted from a spreadsheet, or from a file.
import setup from "../setup.js";
import { field, form, MAX_NAME, offer, submit, textInput } from "../base/controls.js";
import { send, upload } from "../base/daemon.js";
import { card, fill, h } from "../base/dom.js";
import { drafted } from "../base/drafts.js";
import { checkSize, chooser } from "./choosing.js";

const MOST_REPLICATES = 100;
// A table's first line has several columns, or is the heading of its only one.
const HEADER = /^\s*(.*[,;\t].*|sample[ _]?(id)?\s*)(\n|$)/i;
const COLUMNS = "sample_id, lot, assay, expected, replicates, purpose, amount, vial, note";

export function newWorklistCard(assay) {
  const name = drafted("worklist-name", textInput());
  const lot = drafted("worklist-lot", textInput());
  const text = drafted("worklist-rows", h("textarea", { rows: 7, required: true, spellcheck: "false" }));
  const expected = drafted(`worklist-expected-${assay.name}`, offer(h("select"), assay.classes, { empty: "Not said" }));
  const replicates = drafted(
    "worklist-replicates",
    h("input", { type: "number", min: 1, max: MOST_REPLICATES, value: 1, required: true }),
  );
  const forEach = h(
    "div.row.fields",
    assay.classes.length > 0 && field("Expected class", expected),
    field("Replicates", replicates),
  );
  const reading = {
    sheet: textInput(),
    encoding: textInput(),
    decimal: offer(h("select"), [".", ","], { empty: "automatic" }),
  };
  const refusal = h("div", { role: "alert" });
  const heading = () => ({ name: name.value.trim(), lot: lot.value.trim(), assay: assay.name });
  const isTable = () => HEADER.test(text.value);

  // Beside the list and not in a passing message: the operator mends the row while reading it.
  async function make(request) {
    fill(refusal);
    try {
      const { id } = await request();
      for (const control of [name, lot, text, expected]) control.put("");
      replicates.put("1");
      location.hash = `#worklists/${id}`;
    } catch (error) {
      fill(refusal, h("p.banner.bad", `No worklist was made. ${error.message}`));
      refusal.scrollIntoView({ block: "nearest" });
    }
  }

  function fromText() {
    if (isTable()) return upload("/worklists/import", { ...heading(), file: "Typed list" }, text.value);
    const each = { expected: expected.value, replicates: replicates.valueAsNumber };
    return send("/worklists", { ...heading(), rows: rowsIn(text.value, each) });
  }

  function fromFile(file) {
    checkSize(file.name, file.size, setup.mostBytes.worklist);
    const options = Object.fromEntries(Object.entries(reading).map(([key, control]) => [key, control.value]));
    return upload("/worklists/import", { ...heading(), ...options, file: file.name }, file);
  }

  const showKind = () => (forEach.hidden = isTable());
  text.addEventListener("input", showKind);
  showKind();
  return card(
    "New worklist",
    h("div.row.fields", field("Name (optional)", name), field("Lot (optional)", lot)),
    form(
      () => make(fromText),
      field(
        "Sample ids, one a line",
        text,
        "Write blank or check where you want one. Or paste a table with its header.",
      ),
      forEach,
      h("div.row", submit("Make the worklist")),
    ),
    refusal,
    h("h3", "Or from a file"),
    h(
      "div.row",
      chooser("Choose a CSV or xlsx file", {}, ([file]) => make(() => fromFile(file))),
    ),
    h(
      "details",
      h("summary", "Columns and reading options"),
      h("p.hint", `A header names the columns, and only the first is needed: ${COLUMNS}. Others are passed over.`),
      h(
        "div.row.fields",
        Object.entries(reading).map(([key, control]) => field(`--${key}`, control)),
      ),
    ),
  );
}

function rowsIn(text, each) {
  const ids = text.split("\n").map((line) => line.trim());
  const rows = ids.filter(Boolean).map((id, i) => {
    if (id.length > MAX_NAME || id.includes("\t"))
      throw new Error(`Row ${i + 1}: a sample id has at most ${MAX_NAME} characters, and no tab.`);
    return /^(blank|check)$/i.test(id) ? { purpose: id.toLowerCase() } : { sample_id: id, ...each };
  });
  if (!rows.length) throw new Error("The list is empty.");
  return rows;
}
