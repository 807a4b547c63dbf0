// Speaking a phrase with one of the browser's voices. This module owns the choice of voice.

import { find } from "./dom.js";

// A voice that has not begun by now is taken to be broken.
const START_PATIENCE_MS = 5_000;
// Writing systems that are made of several of Unicode's scripts, or of part of one.
const SCRIPTS = { Jpan: ["Hani", "Hira", "Kana"], Kore: ["Hang", "Hani"], Hans: ["Hani"], Hant: ["Hani"] };
// Names and brands are written in Latin letters in every language, so those say less than others.
const LATIN_WEIGHT = 0.3;
// Letters that tell a language from most others of its script.
const TELLING_LETTERS = {
  de: /[äöüß]/i,
  es: /[ñ¿¡]/i,
  fa: /[پچژگکی]/,
  fr: /[œçêîûù]/i,
  pl: /[łąęśźżń]/i,
  pt: /[ãõçê]/i,
  tr: /[ğışİçöü]/,
  uk: /[іїєґ]/i,
  ur: /[ٹڈڑںےہپچگکی]/,
  vi: /[ơưđ\u1ea0-\u1ef9]/i,
};

const menu = find("#voice");
const voices = () => window.speechSynthesis?.getVoices() ?? [];
const withUri = (uri) => voices().find((voice) => voice.voiceURI === uri);
// Android writes "en_US".
const languageOf = ({ lang }) => lang.split(/[-_]/)[0].toLowerCase();

/** An online voice sends the phrase to its maker, so it is marked. */
export const voiceLabel = (voice) => `${voice.name} (${voice.lang}${voice.localService ? "" : ", online"})`;

/** Give a phrase a voice of its own, or with "" none. `names` are its wording and its takes' ids. */
export function rememberVoice(names, uri) {
  for (const name of names) localStorage[uri ? "setItem" : "removeItem"](`voice of ${name}`, uri);
}

const remembered = (names) =>
  names.map((name) => withUri(localStorage.getItem(`voice of ${name}`))).find(Boolean);

/** The share of a text's letters that are in the script of a voice's language. */
function legibility(voice, text) {
  const letters = text.match(/(?!\p{sc=Common})\p{L}/gu);
  const weigh = (some) => some.reduce((sum, each) => sum + (/\p{sc=Latn}/u.test(each) ? LATIN_WEIGHT : 1), 0);
  try {
    const { script } = new Intl.Locale(voice.lang.replaceAll("_", "-")).maximize();
    const own = new RegExp((SCRIPTS[script] ?? [script]).map((each) => `\\p{sc=${each}}`).join("|"), "u");
    return letters ? weigh(letters.filter((each) => own.test(each))) / weigh(letters) : 1;
  } catch {
    return 0.5; // A language that the browser does not know may be the right one.
  }
}

/**
 * The voice for a phrase, as `{ voice, allowed }`. A null voice is the browser's own choice.
 * If none can read it, or only an online one that nobody chose, it is not allowed.
 * `others` are the book's phrases, which tell Chinese from Japanese where the phrase does not.
 */
export function voiceFor(phrase, names, others) {
  const [own, usual] = [remembered(names), withUri(menu.value)];
  if (own || !usual) return { voice: own ?? null, allowed: true };
  const allowed = (voice) => voice.localService || !usual.localService;
  const telling = (voice) =>
    [...phrase].filter((each) => TELLING_LETTERS[languageOf(voice)]?.test(each)).length;
  const spoken = (voice) => navigator.languages.some((lang) => languageOf({ lang }) === languageOf(voice));
  const kana = /\p{sc=Hira}|\p{sc=Kana}/u.test(others.join(""));
  const han = /\p{sc=Hani}/u.test(phrase);
  const merits = (voice) => [
    allowed(voice),
    telling(voice),
    voice === usual,
    languageOf(voice) === languageOf(usual),
    spoken(voice),
    languageOf(voice) === (han ? (kana ? "ja" : "zh") : "en"),
    legibility(voice, phrase),
    voice.localService,
  ];
  const able = voices().filter((voice) => legibility(voice, phrase) >= 0.5);
  const [best] = able.map((voice) => ({ voice, merits: merits(voice).map(Number) }))
    .sort((one, other) => other.merits.map((merit, at) => merit - one.merits[at]).find(Boolean) ?? 0);
  return { voice: best?.voice ?? null, allowed: Boolean(best && allowed(best.voice)) };
}

/** Resolves to "said", "interrupted" or "silent", by what the browser reports. */
export function speak(text, voice) {
  if (!window.speechSynthesis) return Promise.resolve("silent");
  const utterance = new SpeechSynthesisUtterance(text);
  if (voice) Object.assign(utterance, { voice, lang: voice.lang });
  return new Promise((resolve) => {
    let started = false;
    setTimeout(() => started || resolve("silent"), START_PATIENCE_MS);
    utterance.onstart = () => (started = true);
    utterance.onend = () => resolve(started ? "said" : "silent");
    utterance.onerror = ({ error }) =>
      resolve(["canceled", "interrupted"].includes(error) ? "interrupted" : "silent");
    speechSynthesis.cancel();
    speechSynthesis.speak(utterance);
  });
}

/** Those on this device come first. */
function options(chosenUri) {
  const rank = (voice) =>
    4 * voice.localService + 2 * voice.lang.startsWith(navigator.language) + voice.default;
  return voices()
    .toSorted((one, other) => rank(other) - rank(one))
    .map((voice) => new Option(voiceLabel(voice), voice.voiceURI, false, voice.voiceURI === chosenUri));
}

/** Fill the menu of one phrase's voice. It is hidden if there are no voices. */
export function listVoicesOf(names, select) {
  select.replaceChildren(new Option("Automatic", ""), ...options(remembered(names)?.voiceURI));
  select.parentElement.hidden = !voices().length;
}

export function setUpVoice() {
  function list() {
    menu.replaceChildren(...options(localStorage.getItem("voice")));
    menu.parentElement.hidden = !voices().length;
  }
  list();
  window.speechSynthesis?.addEventListener("voiceschanged", list);
  menu.onchange = () => localStorage.setItem("voice", menu.value);
}
