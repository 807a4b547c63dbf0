// A transcript's speakers: their pictures and names, and the dialog in which one of them is chosen.

import { button, count, element, find, quietButton, setText } from "./dom.js";
import { portrait } from "./portraits.js";
import { speakerOf } from "./transcript.js";
import { Views } from "./views.js";

export class SpeakersView {
  #transcript = null;
  #talking = new Views(find("#speakers"), (speaker) => this.#row(speaker));
  #silent = new Views(find("#silent ul"), (speaker) => this.#row(speaker));
  #mergeable = false;

  constructor() {
    find("#last-merge button").onclick = () => {
      this.#transcript.lastMerge.undo();
      find("#speakers").focus();
    };
  }

  show(transcript) {
    if (transcript !== this.#transcript) {
      for (const rows of [this.#talking, this.#silent]) rows.show([]);
      find("#choose-speaker").close();
    }
    this.#transcript = transcript;
    const [talking = [], silent = []] = (transcript?.talkingAndSilent ?? [])
      .map((speakers) => speakers.filter((speaker) => transcript.labels[speaker]));
    this.#mergeable = talking.length + silent.length > 1 && !transcript.busy;
    this.#talking.show(talking);
    this.#silent.show(silent);
    find("#silent").hidden = !silent.length;
    const summary = talking.length
      ? `${silent.length} more, with nothing to say`
      : count(silent.length, "face");
    setText(find("#silent summary"), summary);
    find("#last-merge").hidden = !transcript?.lastMerge;
    setText(find("#last-merge span"), transcript?.lastMerge?.text ?? "");
  }

  #row(speaker) {
    const transcript = this.#transcript;
    const picture = portrait(transcript, speaker);
    const name = element("input", {
      maxLength: 60,
      dir: "auto",
      autocomplete: "off",
      oninput: () => transcript.rename(speaker, name.value),
    });
    const merge = quietButton("Merge", "", () => {
      const others = transcript.talkingAndSilent.flat().filter((each) => each !== speaker);
      ask(`${transcript.labelOf(speaker)} is the same person as…`, transcript, others, (into) => {
        transcript.merge(speaker, into);
        find("#last-merge button").focus();
      });
    });
    const update = () => {
      const { label, unnamed } = transcript.labels[speaker];
      Object.assign(name, { placeholder: unnamed, ariaLabel: `Name of ${unnamed.toLowerCase()}` });
      if (name.value !== (transcript.names[speaker] ?? "")) name.value = transcript.names[speaker] ?? "";
      Object.assign(merge, { hidden: !this.#mergeable, ariaLabel: `Merge ${label} with another speaker` });
      picture.update();
    };
    return { node: element("li", {}, picture.node, name, merge), update };
  }
}

/** Ask who says a sentence, who may be someone new. */
export function askWhoSays(transcript, segment) {
  const move = (speaker) => speaker === speakerOf(segment) || transcript.move(segment, speaker);
  ask("Who says this?", transcript, transcript.talkingAndSilent.flat(), move, segment);
}

function ask(question, transcript, speakers, onChosen, segment = null) {
  const dialog = find("#choose-speaker");
  const [form, name] = [find("form", dialog), find("input", dialog)];
  const choose = (speaker) => {
    dialog.close();
    onChosen(speaker);
  };
  const options = speakers.map((speaker) => {
    const picture = portrait(transcript, speaker);
    picture.update();
    const said = transcript.segments.filter((each) => speakerOf(each) === speaker);
    const first = said.length ? `${count(said.length, "sentence")}: ${said[0].text}` : "Says nothing";
    const label = transcript.labelOf(speaker);
    const current = segment !== null && speaker === speakerOf(segment);
    const option = button("", () => choose(speaker), { ariaLabel: label, autofocus: current });
    option.ariaCurrent = current ? "true" : null;
    option.append(picture.node, element("span", {}, element("bdi", {}, label), element("small", {}, first)));
    return option;
  });
  setText(find("h2", dialog), question);
  setText(find(".note", dialog), segment?.text ?? "");
  find(".options", dialog).replaceChildren(...options);
  Object.assign(form, { hidden: !segment }).reset();
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = name.value.trim();
    choose(speakers.find((speaker) => transcript.labelOf(speaker) === typed) ?? transcript.addSpeaker(typed));
  };
  find(".heading button", dialog).onclick = () => dialog.close();
  dialog.showModal();
}
