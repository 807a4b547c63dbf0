// The phrase board. It owns the prompt: the one thing that the Speak card shows or asks at a time.

import "./board-markup.js";
import { setUpBookView } from "./book-view.js";
import { Book } from "./book.js";
import { Camera } from "./camera.js";
import { action, button, element, find, isTyping, sentence, setText } from "./dom.js";
import { setUpVoice, speak } from "./voice.js";

// After these, the recording simply goes on.
const FALSE_STARTS = {
  "too_short": "That was too brief for a phrase; take it slowly.",
  "too_early": "That began too soon, and was not kept.",
};

const view = find("#phrases");
const status = find("#phrase-status");
const candidates = find("#candidates");
const actions = find("#phrase-actions");
const newPhrase = find("#new-phrase");
const book = new Book(onSaved);
const camera = new Camera(view, { query, onCaption, onState });

/**
 * One of:
 *   { kind: "listening", news }
 *   { kind: "recording", phrase, news }
 *   { kind: "refused", phrase, problem }
 *   { kind: "recorded", phrase, take, saved, lookalike, doubt }
 *   { kind: "choosing", segment, take }
 *   { kind: "speaking", phrase, take, outcome }
 * A take is `{ id, image }`, or null if there is none to keep.
 * @type {Record<string, any>}
 */
let prompt = { kind: "listening", news: "" };

function query() {
  return { model: "phrases", record: prompt.kind === "recording" };
}

/** `asked` says that the user pressed something. Otherwise, work elsewhere on the page keeps the focus. */
function show(next, asked = true) {
  const [before, focus] = [prompt, document.activeElement];
  prompt = next;
  if (before.phrase !== next.phrase) handBack(before);
  if (before.kind === "recording" || next.kind === "recording") camera.restartStream();
  const { choices = [], buttons = [] } = VIEWS[next.kind].controls?.(next) ?? {};
  candidates.replaceChildren(...choices);
  actions.replaceChildren(...buttons);
  find("#spoken").textContent = next.kind === "speaking" ? next.phrase : "";
  tell();
  if (!asked && (isTyping() || find("#book-card").contains(focus))) return;
  (choices[0] ?? buttons[0] ?? status).focus({ preventScroll: true });
  find("#speak").scrollIntoView({ block: "nearest" });
  if (camera.running) find(".stage", view).scrollIntoView({ block: "nearest" });
}

function tell() {
  setText(status, VIEWS[prompt.kind].text(prompt).trim());
  find("#speak").dataset.prompt = prompt.outcome ?? prompt.kind;
}

const listen = (news = "", asked = true) => show({ kind: "listening", news }, asked);
const recordButton = (label, phrase) => button(label, () => record(phrase), { className: "primary" });

const VIEWS = {
  listening: {
    text({ news }) {
      if (!book.phrases) return news;
      if (!book.phrases.size) return `${news} Type your first phrase below, and record it.`;
      if (camera.state === "down") {
        return `${news} Your lips cannot be read until the server is back. Tap a phrase to say it.`;
      }
      return `${news} ${
        camera.running ? "Mouth" : "Start the camera and mouth"
      } a phrase, or tap one to say it.`;
    },
  },
  recording: {
    text({ phrase, news }) {
      if (camera.state === "down") return `Not recording “${phrase}” until the server is back.`;
      if (camera.state !== "watching") {
        return `${news} Get ready for “${phrase}”: face the camera, lips still.`;
      }
      return `${news} Mouth “${phrase}” now, then keep your lips still.`;
    },
    controls: () => ({ buttons: [button("Cancel the recording", () => listen())] }),
  },
  refused: {
    text: ({ phrase, problem }) => `That take of “${phrase}” was not kept. ${sentence(problem)}`,
    controls: ({ phrase }) => ({
      buttons: [recordButton("Record it again", phrase), button("Cancel", () => listen())],
    }),
  },
  recorded: {
    text({ phrase, take, saved, lookalike, doubt }) {
      const held = book.unsaved.find(({ id }) => id === take.id);
      if (!saved) {
        return held ? held.problem ? `Recorded “${phrase}”.` : `Saving a take of “${phrase}”…` : "Discarded.";
      }
      if (doubt) return `Saved a take of “${phrase}”, but ${doubt}. If that is so, press Undo.`;
      const warning = lookalike ? `It looks like “${lookalike}”: reword one, or add takes of both.` : "";
      return `Saved a take of “${phrase}”. ${warning}`;
    },
    controls: ({ phrase }) => ({
      buttons: [recordButton("Record another take", phrase), button("Done", () => listen())],
    }),
  },
  choosing: {
    text: ({ segment }) =>
      segment.sure ? "Choose one to say it." : "No good match. Choose one, or try again.",
    controls: ({ segment, take }) => ({
      choices: segment.candidates.map(({ phrase }, at) => {
        const choice = button(element("bdi", {}, phrase), () => say(phrase, take), {
          ariaKeyShortcuts: at + 1,
        });
        choice.prepend(element("kbd", { ariaHidden: "true" }, `${at + 1}`));
        choice.classList.toggle("primary", segment.sure && at === 0);
        return choice;
      }),
      buttons: [button("None of these", () => listen())],
    }),
  },
  speaking: {
    text: ({ outcome }) =>
      ({
        said: "Said aloud.",
        interrupted: "The voice was interrupted.",
        silent: "No voice works here, so nothing was said. Show this instead:",
      })[outcome] ?? "Starting to speak…",
    controls: ({ phrase, take }) => ({
      buttons: [
        button("Say it again", () => say(phrase, take)),
        ...(take ? [button("Keep as another take", () => keep(phrase, take, true))] : []),
      ],
    }),
  },
};

async function record(phrase) {
  if (await camera.start()) show({ kind: "recording", phrase, news: "" });
}

function keep(phrase, take, asked) {
  book.save(phrase, take);
  show({ kind: "recorded", phrase, take, saved: false, lookalike: null, doubt: null }, asked);
}

async function say(phrase, take = null) {
  const speaking = { kind: "speaking", phrase, take, outcome: null };
  show(speaking);
  speaking.outcome = await speak(phrase);
  tell();
  if (prompt === speaking && speaking.outcome === "silent") {
    find("#spoken").scrollIntoView({ block: "nearest" });
  }
}

/** A new phrase that got no take goes back where it was typed. */
function handBack({ kind = "", phrase = "" }) {
  const known = book.phrases?.has(phrase) || book.unsaved.some((take) => take.phrase === phrase);
  if (["recording", "refused"].includes(kind) && !known) newPhrase.elements.phrase.value ||= phrase;
}

function onCaption({ segment, take: id, image, problem, problem_code: code }) {
  const take = id ? { id, image } : null;
  if (prompt.kind === "recording") {
    if (take) return keep(prompt.phrase, take, false);
    if (!(code in FALSE_STARTS)) return show({ kind: "refused", phrase: prompt.phrase, problem }, false);
    prompt.news = FALSE_STARTS[code];
    return tell();
  }
  // A refusal stays until it is answered, although the lips may still be moving.
  if (prompt.kind === "refused" || !segment.candidates) return;
  // A twitch must not take away what someone is reading or about to press.
  if (code === "too_short" && !segment.sure && prompt.kind !== "listening") return;
  if (code === "too_long") listen("That was too long for a phrase.", false);
  else show({ kind: "choosing", segment, take }, false);
}

function onSaved(id, { lookalike, doubt }) {
  if (prompt.kind === "recorded" && prompt.take.id === id) {
    Object.assign(prompt, { saved: true, lookalike, doubt });
  }
  tell();
}

function onState(before) {
  const lost = before === "watching" && camera.state === "down";
  if (prompt.kind === "recording" && lost) prompt.news = "The connection broke, so begin again.";
  if (prompt.kind === "recording" && camera.state === "off") listen();
  else if (before === "off" && prompt.kind === "listening") listen(prompt.news, false);
  if (before === "down" && camera.running) book.refresh();
  tell();
}

function onKey(event) {
  if (view.hidden || event.ctrlKey || event.metaKey || event.altKey || isTyping()) return;
  if (event.key === "Escape") listen();
  if (/^[1-3]$/.test(event.key)) candidates.children[event.key - 1]?.click();
}

export function setUpBoard() {
  setUpVoice();
  setUpBookView(book, { say, record, bookReplaced: () => camera.restartStream() });
  book.addEventListener("change", tell);
  newPhrase.onsubmit = action(async (event) => {
    event.preventDefault();
    const input = newPhrase.elements.phrase;
    const phrase = input.value.trim();
    if (!phrase || !(await camera.start())) return;
    if (input.value.trim() === phrase) input.value = "";
    await record(phrase);
  });
  document.addEventListener("keydown", onKey);
  // Another tab, or the command line, may have changed the book.
  addEventListener("focus", () => view.hidden || book.refresh());
  addEventListener("beforeunload", (event) => book.unsaved.length && event.preventDefault());
  book.resume();
  return { enter: () => book.refresh(), leave: () => camera.stop() };
}
