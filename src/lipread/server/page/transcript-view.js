// A transcript's sentences, as they are shown and edited.

import { button, certainty, clock, element, find, isTyping, quietButton, setText } from "./dom.js";
import { colourOf } from "./overlay.js";
import { askWhoSays } from "./speakers-view.js";
import { speakerOf } from "./transcript.js";
import { Views } from "./views.js";

export class TranscriptView {
  #transcript = null;
  #spoken = [];
  #rows = new Views(find("#segments"), (segment) => this.#row(segment));
  #playFrom;

  constructor(playFrom) {
    this.#playFrom = playFrom;
  }

  show(transcript) {
    this.#transcript = transcript;
    this.#rows.show(transcript?.segments ?? []);
  }

  /** Mark the sentences that are being said. The list alone scrolls to them, and never while one is typed in. */
  follow(segments) {
    const rows = segments.map((segment) => this.#rows.get(segment)?.node).filter(Boolean);
    const fresh = rows.find((row) => !this.#spoken.includes(row));
    for (const row of this.#spoken) row.ariaCurrent = null;
    for (const row of (this.#spoken = rows)) row.ariaCurrent = "true";
    const list = this.#rows.parent;
    if (fresh && !isTyping() && !find("dialog[open]")) {
      list.scrollTop = fresh.offsetTop - (list.clientHeight - fresh.offsetHeight) / 2;
    }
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
    const name = button("", () => askWhoSays(transcript, segment), { className: "name", dir: "auto" });
    const note = element("span");
    const text = element("div", { className: "text" }, sizer, element("small", {}, name, note));
    const node = element("li", {}, seek, text, accept);
    const update = () => {
      const speaker = speakerOf(segment);
      const label = transcript.labelled ? transcript.labelOf(speaker) : "";
      node.style.setProperty("--face", colourOf(transcript.numberOf(speaker)));
      setText(name, label || "Speaker");
      // The server settles the speakers only at the end of the file.
      Object.assign(name, {
        disabled: transcript.busy,
        ariaLabel: `${label || "Speaker"} at ${time}: change`,
      });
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
