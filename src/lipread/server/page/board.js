// The phrase board. It owns the prompt: the one thing that the Speak card shows or asks at a time.

import "./board-markup.js";
import { setUpBookView } from "./book-view.js";
import { Book } from "./book.js";
import { Camera } from "./camera.js";
import { action, button, element, find, isTyping, sentence } from "./dom.js";
import { rememberVoice, setUpVoice, speak, voiceFor, voiceLabel } from "./voice.js";
import { checkLength, quoted, setMessage } from "./wording.js";

// After these, the recording simply goes on.
const FALSE_STARTS = {
  "too_short": "That was too brief for a phrase; take it slowly.",
  "too_early": "That began too soon, and was not kept.",
};
// Candidates are always shown whole, so longer ones are set smaller.
const LONG_PHRASE = 50;

const view = find("#phrases");
const status = find("#phrase-status");
const candidates = find("#candidates");
const actions = find("#phrase-actions");
const waitingButton = find("#waiting");
const newPhrase = find("#new-phrase");
const book = new Book(onSaved);
const camera = new Camera(view, { query, onCaption, onState });

/**
 * One of:
 *   { kind: "listening", news }
 *   { kind: "recording", about, news }
 *   { kind: "refused", about, problem }
 *   { kind: "recorded", about, take, answer }
 *   { kind: "choosing", choices, sure, take }
 *   { kind: "speaking", about, take, voice, outcome }
 * `about` and each choice name a phrase as `book.refer` does, so that they follow a change of wording.
 * A take is `{ id, image }`, or null if there is none to keep.
 * @type {Record<string, any>}
 */
let prompt = { kind: "listening", news: "" };
/** The latest "choosing" prompt that came while the card had to stay as it was. */
let waiting = null;

function query() {
  return { model: "phrases", record: prompt.kind === "recording" };
}

/** `asked` says that the user pressed something. Otherwise, work elsewhere on the page keeps the focus. */
function show(next, asked = true) {
  const [before, focus] = [prompt, document.activeElement];
  [prompt, waiting] = [next, null];
  if (before.about !== next.about) handBack(before);
  if (before.kind === "recording" || next.kind === "recording") camera.restartStream();
  const { choices = [], buttons = [] } = VIEWS[next.kind].controls?.(next) ?? {};
  candidates.replaceChildren(...choices);
  actions.replaceChildren(...buttons);
  tell();
  if (!asked && (isTyping() || find("#book-card").contains(focus))) return;
  // An Enter that was meant for the old card must not speak a guess.
  const guess = !asked && next.kind === "choosing" && !next.sure && before.kind !== "listening";
  (guess ? status : choices[0] ?? buttons[0] ?? status).focus({ preventScroll: true });
  find("#speak").scrollIntoView({ block: "nearest" });
  if (camera.running) find(".stage", view).scrollIntoView({ block: "nearest" });
}

/** Bring the card's words up to date. Its buttons, and the focus, stay where they are. */
function tell() {
  const wording = prompt.about ? book.wording(prompt.about) : "";
  setMessage(status, VIEWS[prompt.kind].text(prompt, quoted(wording)));
  VIEWS[prompt.kind].update?.(prompt);
  find("#spoken").textContent = prompt.kind === "speaking" ? wording : "";
  find("#speak").dataset.prompt = isUnheard(prompt) ? "silent" : prompt.kind;
  waitingButton.hidden = !waiting;
}

const isUnheard = ({ outcome = "" }) => ["silent", "voiceless"].includes(outcome);
const listen = (news = "", asked = true) => show({ kind: "listening", news }, asked);
const recordButton = (label, about) => button(label, () => record(about), { className: "primary" });

// For each kind of prompt: its `text`, its `controls`, how to `update` those, and whether it `stays` when a
// phrase is mouthed, which is read surely or not.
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
    text({ news }, phrase) {
      if (camera.state === "down") return `Not recording ${phrase} until the server is back.`;
      if (camera.state !== "watching") {
        return `${news} Get ready for ${phrase}: face the camera, lips still.`;
      }
      return `${news} Mouth ${phrase} now, then keep your lips still.`;
    },
    controls: () => ({ buttons: [button("Cancel the recording", () => listen())] }),
  },
  refused: {
    text: ({ problem }, phrase) => `That take of ${phrase} was not kept. ${sentence(problem)}`,
    controls: ({ about }) => ({
      buttons: [recordButton("Record it again", about), button("Cancel", () => listen())],
    }),
    stays: () => true,
  },
  recorded: {
    text({ take, answer }, phrase) {
      const held = book.unsaved.find(({ id }) => id === take.id);
      if (!answer) {
        return held ? held.problem ? `Recorded ${phrase}.` : `Saving a take of ${phrase}…` : "Discarded.";
      }
      if (!book.phraseOf(take.id)) {
        const binned = book.bin.some(({ ids }) => ids.includes(take.id));
        return `That take of ${phrase} was ${binned ? "moved to the bin" : "deleted"}.`;
      }
      const { doubt, resembles, lookalike } = answer;
      const why = resembles ? `it looks like ${quoted(book.wording(resembles))}` : doubt;
      if (why) return `Saved a take of ${phrase}, but ${why}. If it is a bad take, remove it.`;
      const twin = lookalike && book.wording(lookalike);
      const warning = twin && quoted(twin) !== phrase
        ? `It looks like ${quoted(twin)}: reword one, or add takes of both.`
        : "";
      return `Saved a take of ${phrase}. ${warning}`;
    },
    controls: ({ about, take }) => ({
      buttons: [
        recordButton("Record another take", about),
        button("Done", () => listen()),
        button("Remove this take", async () => {
          if (book.phraseOf(take.id)) await book.removeTake(book.phraseOf(take.id), take.id);
        }),
      ],
    }),
    update: ({ take }) => (actions.lastElementChild.ariaDisabled = !book.phraseOf(take.id)),
    stays({ take, answer }, sure) {
      const saving = book.unsaved.some(({ id, problem }) => id === take.id && !problem);
      return !sure || saving || Boolean(book.phraseOf(take.id) && (answer?.doubt || answer?.lookalike));
    },
  },
  choosing: {
    text: ({ sure }) => sure ? "Choose one to say it." : "No good match. Choose one, or try again.",
    controls: ({ choices, sure, take }) => ({
      choices: choices.map((about, at) => {
        const choice = button(element("bdi"), () => say(about, take), { ariaKeyShortcuts: at + 1 });
        choice.prepend(element("kbd", { ariaHidden: "true" }, `${at + 1}`));
        choice.classList.toggle("primary", sure && at === 0);
        return choice;
      }),
      buttons: [button("None of these", () => listen())],
    }),
    update({ choices }) {
      const phrases = choices.map(book.wording);
      phrases.forEach((phrase, at) => (find("bdi", candidates.children[at]).textContent = phrase));
      candidates.classList.toggle("long", phrases.some((phrase) => phrase.length > LONG_PHRASE));
    },
    // Someone who has moved on from the first candidate is choosing.
    stays: (now, sure) => (now.sure && !sure) || Boolean(find("#candidates :not(:first-child):focus", view)),
  },
  speaking: {
    text: ({ outcome }) =>
      ({
        said: "Said aloud.",
        interrupted: "The voice was interrupted.",
        silent: "No voice works here, so nothing was said. Show this instead:",
        voiceless: "No voice on this device speaks this language, so nothing was said. Show this instead:",
      })[outcome] ?? "Starting to speak…",
    controls: ({ about, take, voice, outcome }) => ({
      buttons: [
        button("Say it again", () => say(about, take)),
        take && button("Keep as another take", () => keep(about, take, true)),
        outcome === "voiceless" && voice && button(`Say it with ${voiceLabel(voice)}`, () => {
          rememberVoice(book.names(book.wording(about)), voice.voiceURI);
          return say(about, take);
        }),
      ].filter(Boolean),
    }),
    stays: (now) => isUnheard(now),
  },
};

async function record(about) {
  if (await camera.start()) show({ kind: "recording", about, news: "" });
}

function keep(about, take, asked) {
  book.save(about, take);
  show({ kind: "recorded", about: { ...about }, take, answer: null }, asked);
}

async function say(about, take = null) {
  const phrase = book.wording(about);
  const { voice, allowed } = voiceFor(phrase, book.names(phrase), [...book.phrases?.keys() ?? []]);
  const speaking = { kind: "speaking", about, take, voice, outcome: allowed ? null : "voiceless" };
  show(speaking);
  speaking.outcome ??= await speak(phrase, voice);
  tell();
  if (prompt === speaking && isUnheard(speaking)) find("#spoken").scrollIntoView({ block: "nearest" });
}

/** A new phrase that got no take goes back where it was typed. */
function handBack({ kind = "", about = null }) {
  if (!["recording", "refused"].includes(kind) || about.beside) return;
  const known = book.phrases?.has(about.phrase) || book.unsaved.some((take) => take.phrase === about.phrase);
  if (!known) newPhrase.elements.phrase.value ||= about.phrase;
}

function onCaption({ segment, take: id, image, problem, problem_code: code }) {
  const take = id ? { id, image } : null;
  if (prompt.kind === "recording") {
    if (take) return keep(prompt.about, take, false);
    if (!(code in FALSE_STARTS)) return show({ kind: "refused", about: prompt.about, problem }, false);
    prompt.news = FALSE_STARTS[code];
    return tell();
  }
  if (!segment.candidates) return;
  if (code === "too_long") {
    if (prompt.kind === "listening") listen("That was too long for a phrase.", false);
    return;
  }
  if (code === "too_short" && !segment.sure && prompt.kind !== "listening") return;
  const choices = segment.candidates.map(({ phrase }) => book.refer(phrase));
  const next = { kind: "choosing", choices, sure: segment.sure, take };
  // People move their lips as they read, and that must not take away what they read or are about to press.
  if (!VIEWS[prompt.kind].stays?.(prompt, next.sure)) return show(next, false);
  waiting = next;
  tell();
}

function onSaved(id, { doubt, resembles, lookalike }) {
  if (prompt.kind !== "recorded" || prompt.take.id !== id) return;
  prompt.about.beside = id;
  prompt.answer = {
    doubt,
    resembles: resembles && book.refer(resembles),
    lookalike: lookalike && book.refer(lookalike),
  };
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
  if (view.hidden || event.ctrlKey || event.metaKey || event.altKey || isTyping() || find("dialog[open]")) {
    return;
  }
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
    if (!phrase || !checkLength(input, find("#new-phrase-problem")) || !(await camera.start())) return;
    if (input.value.trim() === phrase) input.value = "";
    await record(book.refer(phrase));
  });
  newPhrase.oninput = ({ target }) => checkLength(target, find("#new-phrase-problem"));
  waitingButton.onclick = () => show(waiting);
  // A button often gives way to another, on which the second half of a double click would land.
  view.addEventListener("click", (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.stopPropagation();
    event.preventDefault();
  }, { capture: true });
  document.addEventListener("keydown", onKey);
  // Another tab, or the command line, may have changed the book.
  addEventListener("focus", () => view.hidden || book.refresh());
  addEventListener("beforeunload", (event) => book.unsaved.length && event.preventDefault());
  book.resume();
  return { enter: () => book.refresh(), leave: () => camera.stop() };
}
