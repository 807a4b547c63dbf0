// A transcript's speakers and sentences, as they are shown and edited.

import { certainty, clock, element, find, isTyping, quietButton, setText } from "./dom.js";
import { colourOf } from "./overlay.js";
import { Views } from "./views.js";

export class TranscriptView {
  #transcript = null;
  #named = false;
  #spoken = [];
  #speakers = new Views(find("#speakers"), (face) => this.#speaker(face));
  #rows = new Views(find("#segments"), (segment) => this.#row(segment));
  #playFrom;

  constructor(playFrom) {
    this.#playFrom = playFrom;
  }

  show(transcript) {
    if (transcript !== this.#transcript) this.#speakers.show([]);
    this.#transcript = transcript;
    this.#named = transcript?.namesSpeakers ?? false;
    this.#speakers.show(transcript?.segments.length ? transcript.faces : []);
    this.#rows.show(transcript?.segments ?? []);
  }

  /** Mark the sentences that are being said. The list alone scrolls to them, and never while one is typed in. */
  follow(segments) {
    const rows = segments.map((segment) => this.#rows.get(segment)?.node).filter(Boolean);
    const fresh = rows.find((row) => !this.#spoken.includes(row));
    for (const row of this.#spoken) row.ariaCurrent = null;
    for (const row of (this.#spoken = rows)) row.ariaCurrent = "true";
    const list = this.#rows.parent;
    if (fresh && !isTyping()) list.scrollTop = fresh.offsetTop - (list.clientHeight - fresh.offsetHeight) / 2;
  }

  #speaker(face) {
    const transcript = this.#transcript;
    const node = element("input", {
      value: transcript.names[face] ?? "",
      placeholder: `Name face ${face}`,
      ariaLabel: `Name of face ${face}`,
      maxLength: 60,
      dir: "auto",
      autocomplete: "off",
      oninput: () => transcript.rename(face, node.value),
    });
    node.style.setProperty("--face", colourOf(face));
    return { node, update() {} };
  }

  #row(segment) {
    const [transcript, time] = [this.#transcript, clock(segment.start)];
    const words = element("textarea", {
      value: segment.text,
      placeholder: "No words were read. Type them here.",
      ariaLabel: `Words at ${time}`,
      rows: 1,
      maxLength: 5000,
      dir: "auto",
      oninput: () => transcript.correct(segment, words.value),
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.isComposing) return;
        event.preventDefault();
        seek.focus();
      },
    });
    const sizer = element("div", { className: "words" }, words);
    const seek = quietButton(time, `Play from ${time}`, () => this.#playFrom(segment.start));
    const accept = quietButton("Accept", `Accept the guess at ${time}`, () => {
      transcript.correct(segment, words.value);
      seek.focus();
    });
    const [name, note] = [element("bdi", { className: "name" }), element("span")];
    const text = element("div", { className: "text" }, sizer, element("small", {}, name, note));
    const node = element("li", {}, seek, text, accept);
    node.style.setProperty("--face", colourOf(segment.face));
    const update = () => {
      setText(name, this.#named ? transcript.nameOf(segment.face) : "");
      const left = segment.sure ? "" : ", left out of downloads";
      setText(
        note,
        (segment.corrected ? "Corrected" : segment.text ? certainty(segment) : "Not read") + left,
      );
      if (sizer.dataset.text !== words.value) sizer.dataset.text = words.value;
      text.classList.toggle("unsure", !segment.sure);
      accept.hidden = segment.sure || !segment.text;
    };
    return { node, update };
  }
}
