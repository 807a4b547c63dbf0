// Keeping the captions and labels of the transcript in view up to date, with one request at a time.

import { persist } from "./api.js";
import { find, setText } from "./dom.js";

// Typing and reading change a transcript many times a second.
const PAUSE_MS = 200;

const fetched = new WeakMap();
let wanted = null;
let fetching = false;

export async function keepCaptioned(transcript) {
  wanted = transcript;
  if (fetching) return;
  fetching = true;
  const notice = find("#captions-status");
  while (wanted?.speakers.length && fetched.get(wanted) !== wanted.revision) {
    const current = wanted;
    fetched.set(current, current.revision);
    const complain = ({ message }) => setText(notice, `The captions and labels are out of date. ${message}`);
    await persist(() => current.fetchCaptions(), complain).then(() => setText(notice, ""), complain);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  fetching = false;
}
