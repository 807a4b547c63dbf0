// Speaking a phrase with one of the browser's voices.

import { find } from "./dom.js";

const menu = find("#voice");
const voices = () => window.speechSynthesis?.getVoices() ?? [];

export function speak(text) {
  if (!window.speechSynthesis) throw new Error("This browser cannot speak.");
  const utterance = new SpeechSynthesisUtterance(text);
  utterance.voice = voices().find((voice) => voice.voiceURI === menu.value) ?? null;
  if (utterance.voice) utterance.lang = utterance.voice.lang;
  speechSynthesis.cancel();
  speechSynthesis.speak(utterance);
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
