// Names of classes as they are typed. A slip must not make a new class unasked.
import { agreed, choose, MAX_NAME } from "../base/controls.js";
import { count, listed } from "../base/words.js";

const MOST_CLASSES = 256;
const SEPARATORS = /[,;\t/|]/;

/** The classes in a text that should have one a line, or null if the operator backs out. */
export async function classesIn(text, known) {
  const labels = [];
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const names = await namesOn(line, known);
    if (!names) return null;
    for (const name of names) {
      const label = await spelled(name, [...known, ...labels]);
      if (label === null) return null;
      if (!labels.includes(label)) labels.push(label);
    }
  }
  if (labels.length > MOST_CLASSES || !labels.length)
    throw new Error(`Name from 1 to ${MOST_CLASSES} classes, one a line.`);
  if (labels.some((label) => label.length > MAX_NAME))
    throw new Error(`A class's name has ${MAX_NAME} characters at most.`);
  return labels;
}

/** The class that one run is to get, or null if the operator backs out. Any new class is asked about. */
export async function classFor(text, known) {
  const name = tidy(text);
  if (known.includes(text)) return text;
  if (known.some((label) => gist(label) === gist(name))) return spelled(name, known);
  const others = known.length ? `The classes so far are ${listed(known)}.` : "There are no classes so far.";
  return (await agreed(`Make a new class, “${name}”?`, others, "Make a new class")) ? name : null;
}

async function namesOn(line, known) {
  const whole = tidy(line);
  const parts = line.split(SEPARATORS).map(tidy).filter(Boolean);
  if (known.includes(whole) || !SEPARATORS.test(line)) return [whole];
  return choose(`Is “${whole}” one class?`, "Each line is taken as one class.", [
    ["One class", [whole]],
    [`Take it as ${count(parts.length, "class", "classes")}`, parts],
  ]);
}

async function spelled(name, known) {
  const alike = known.find((label) => gist(label) === gist(name));
  if (alike === undefined || known.includes(name)) return name;
  return choose(`Is “${name}” the class “${alike}”?`, "A model would try to tell two such classes apart.", [
    ["Make a new class", name],
    [`Use “${alike}”`, alike],
  ]);
}

function tidy(text) {
  return text.replace(/\s+/g, " ").trim();
}

/** A name without its case, accents, spaces, hyphens and apostrophes. */
function gist(name) {
  return name
    .toUpperCase()
    .normalize("NFKD")
    .replace(/[\u0300-\u036f\s_'’-]/g, "");
}
