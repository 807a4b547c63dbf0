// Speaking a phrase with one of the browser's voices. This module owns the choice of voice.

import { find } from "./dom.js";

// A voice that has not begun by now is taken to be broken.
const START_PATIENCE_MS = 5_000;

const menu = find("#voice");
const voices = () => window.speechSynthesis?.getVoices() ?? [];

/** Resolves to "said", "interrupted" or "silent", by what the browser reports. */
export function speak(text) {
  if (!window.speechSynthesis) return Promise.resolve("silent");
  const utterance = new SpeechSynthesisUtterance(text);
  utterance.voice = voices().find((voice) => voice.voiceURI === menu.value) ?? null;
  if (utterance.voice) utterance.lang = utterance.voice.lang;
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

function listVoices() {
  // An online voice sends the phrase to its maker, so it is marked, and comes after those on this device.
  const rank = (voice) =>
    4 * voice.localService + 2 * voice.lang.startsWith(navigator.language) + voice.default;
  const options = voices()
    .toSorted((one, other) => rank(other) - rank(one))
    .map((voice) => {
      const label = `${voice.name} (${voice.lang}${voice.localService ? "" : ", online"})`;
      return new Option(label, voice.voiceURI, false, voice.voiceURI === localStorage.getItem("voice"));
    });
  menu.replaceChildren(...options);
  menu.parentElement.hidden = !options.length;
}

export function setUpVoice() {
  listVoices();
  window.speechSynthesis?.addEventListener("voiceschanged", listVoices);
  menu.onchange = () => localStorage.setItem("voice", menu.value);
}
