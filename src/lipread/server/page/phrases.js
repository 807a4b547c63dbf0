// The phrases tab: record takes, mouth a phrase, confirm a candidate and hear it.

import { request } from "./api.js";
import { Camera } from "./camera.js";
import { action, count, element, find, showError } from "./dom.js";
import { setUpVoice, speak } from "./voice.js";

const view = find("#phrases");
const candidates = find("#candidates");
const newPhrase = find("#new-phrase");
let camera;
let phrases = [];
// The phrase that the next take is for, if one is being recorded.
let recording = null;
// Whether a sure match is on show, which a stray movement of the lips should not replace.
let deciding = false;

function tell(text, urgent = false) {
  find("#phrase-status").textContent = text;
  find("#phrase-status").classList.toggle("urgent", urgent);
}

function reset(news = "") {
  const hadFocus = candidates.parentElement.contains(document.activeElement);
  [recording, deciding] = [null, false];
  candidates.replaceChildren();
  for (const id of ["#keep", "#dismiss", "#cancel"]) find(id).hidden = true;
  const next = camera.running ? "Mouth one of your phrases." : "Start the camera, then mouth a phrase.";
  tell(`${news} ${phrases.length ? next : "Type your first phrase below, and record it."}`.trim());
  if (hadFocus) camera.button.focus({ preventScroll: true });
}

async function changeBook(method, query = {}) {
  const book = await request(`v1/phrases?${new URLSearchParams(query)}`, { method });
  phrases = book.phrases;
  find("#book").replaceChildren(...phrases.map(row));
  return book;
}

function row({ phrase, takes }) {
  const button = (label, ariaLabel, work) =>
    element("button", { className: "quiet", ariaLabel, onclick: action(work) }, label);
  return element(
    "li",
    {},
    element(
      "span",
      { className: "text" },
      element("bdi", {}, phrase),
      element("small", {}, count(takes, "take")),
    ),
    button("Add take", `Add take of ${phrase}`, () => record(phrase)),
    takes > 1 ? button("Undo", `Undo the last take of ${phrase}`, () => remove({ phrase, take: takes })) : "",
    button(
      "Remove",
      `Remove ${phrase}`,
      () => confirm(`Remove “${phrase}” and its takes?`) && remove({ phrase }),
    ),
  );
}

async function remove(query) {
  await changeBook("DELETE", query);
  reset(`Removed ${query.take ? "the last take of " : ""}“${query.phrase}”.`);
  camera.reconnect();
  find("button", newPhrase).focus();
}

async function record(phrase) {
  if (!camera.running) await camera.start();
  reset();
  recording = phrase;
  camera.reconnect();
  tell(`Mouth “${phrase}” now, then keep your lips still.`, true);
  find("#cancel").hidden = false;
  find("#cancel").focus();
}

async function keep(phrase, take) {
  reset();
  camera.reconnect();
  const { lookalike } = await changeBook("POST", { phrase, take });
  newPhrase.reset();
  const warning = lookalike ? ` It looks like “${lookalike}”: reword one, or add takes of both.` : "";
  reset(`Saved a take of “${phrase}”.${warning}`);
}

function onCaption({ segment, take, problem }) {
  if (recording === null) {
    if (segment.candidates && (segment.sure || (take && !deciding))) offer(segment, take);
  } else if (take) {
    keep(recording, take).catch(showError);
  } else if (problem) {
    tell(`That was not kept: ${problem}. Mouth “${recording}” again.`, true);
  }
}

function offer(segment, take) {
  const focused = [...candidates.children].indexOf(document.activeElement);
  const buttons = segment.candidates.map(({ phrase }, at) => {
    const className = segment.sure && at === 0 ? "primary" : "";
    const key = element("kbd", { ariaHidden: "true" }, at + 1);
    const onclick = action(() => choose(phrase, take));
    return element(
      "button",
      { className, ariaKeyShortcuts: at + 1, onclick },
      key,
      element("bdi", {}, phrase),
    );
  });
  candidates.replaceChildren(...buttons);
  buttons[focused]?.focus();
  deciding = segment.sure;
  find("#dismiss").hidden = false;
  tell(
    segment.sure
      ? `Was it “${segment.text}”? Choose one to hear it.`
      : "None of these matched well. Choose one, or try again.",
  );
}

function choose(phrase, take) {
  reset(`Said “${phrase}”.`);
  speak(phrase);
  if (!take) return;
  const button = Object.assign(find("#keep"), { hidden: false, onclick: action(() => keep(phrase, take)) });
  button.textContent = `Keep as another take of “${phrase}”`;
  button.focus({ preventScroll: true });
}

function onKey(event) {
  if (
    view.hidden || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")
  ) return;
  if (event.key === "Escape") find(recording === null ? "#dismiss" : "#cancel").click();
  if (/^[1-3]$/.test(event.key)) candidates.children[event.key - 1]?.click();
}

export function setUpPhrases() {
  const query = () => ({ model: "phrases", record: recording !== null });
  camera = new Camera(view, { query, onCaption, onChange: () => reset() });
  setUpVoice();
  newPhrase.onsubmit = action((event) => {
    event.preventDefault();
    const phrase = newPhrase.elements.phrase.value.trim();
    return phrase && record(phrase);
  });
  find("#dismiss").onclick = () => reset();
  find("#cancel").onclick = () => {
    reset();
    camera.reconnect();
  };
  document.addEventListener("keydown", onKey);
  return { enter: () => changeBook("GET").then(() => recording ?? reset()), leave: () => camera.stop() };
}
