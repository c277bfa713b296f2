// Notes in a list. Long ones often begin alike, so each is cut around where it starts to differ from the others.

const LONGEST = 120;
const OPENING = 24;
const LEAD_IN = 24;

export function excerpt(note, all) {
  const letters = [...note];
  if (letters.length <= LONGEST) return note;
  const shared = Math.max(0, ...all.filter((other) => other !== note).map((other) => sharedStart(letters, [...other])));
  const part = (from, length) =>
    letters.slice(from, from + length).join("") + (from + length < letters.length ? "…" : "");
  return shared < LONGEST - LEAD_IN ? part(0, LONGEST) : part(0, OPENING) + part(shared - LEAD_IN, LONGEST - OPENING);
}

function sharedStart(letters, others) {
  const first = letters.findIndex((letter, i) => letter !== others[i]);
  return first < 0 ? letters.length : first;
}
