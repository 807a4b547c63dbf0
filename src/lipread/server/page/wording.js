// Phrases inside the board's own sentences, and the fields in which they are typed.

import { element } from "./dom.js";

const MAX_CHARACTERS = 200;
// A phrase has no control characters, so one can mark where it begins and ends.
const MARK = "\0";

/** A phrase as it stands in a message for `setMessage`. */
export const quoted = (phrase) => `“${MARK}${phrase}${MARK}”`;

/** Each quoted phrase keeps its own direction of writing. A live region is written to only if it changes. */
export function setMessage(node, message) {
  const parts = message.trim().split(MARK);
  if (node.textContent === parts.join("")) return;
  node.replaceChildren(...parts.map((part, at) => at % 2 ? element("bdi", {}, part) : part).filter(Boolean));
}

/** Whether the text of a field is short enough for a phrase. `note` says so if it is not. Nothing is cut. */
export function checkLength(input, note) {
  const length = [...input.value.normalize().trim()].length;
  const fits = length <= MAX_CHARACTERS;
  input.ariaInvalid = `${!fits}`;
  note.textContent = fits ? "" : `A phrase may have ${MAX_CHARACTERS} characters, and this has ${length}.`;
  return fits;
}
