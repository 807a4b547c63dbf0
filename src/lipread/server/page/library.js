// This tab's transcripts. It owns their list, which one is shown, the queue of files, and their storage.

import { showError } from "./dom.js";
import { read } from "./reading.js";
import { Store } from "./storage.js";
import { Transcript } from "./transcript.js";

// A closed tab cannot delete its videos, so any later visit deletes those that are this old.
const KEPT_MS = 24 * 3600 * 1000;
const NOT_KEPT = "the browser did not keep this file. Choose it again.";

export class Library {
  transcripts = [];
  shown = null;
  #videos = new Store("videos");
  #reading = null;
  /** A new file, to be shown once it proves readable, unless the user has turned to something else. */
  #awaited = null;
  #listener;

  /** `listener` has `onChange`, and `onFinished` and `onFailure`, which are given the transcript. */
  constructor(listener) {
    this.#listener = listener;
    addEventListener("pagehide", () => this.#save());
    addEventListener("beforeunload", (event) => {
      if (this.transcripts.some(({ busy, edited }) => busy || edited)) event.preventDefault();
    });
  }

  /** The one that is being read, if any is. */
  get reading() {
    return this.transcripts.find(({ state }) => state === "reading");
  }

  /** The words are in sessionStorage, which is this tab's alone. Their videos follow from IndexedDB. */
  async restore() {
    const { saved = [], shown } = JSON.parse(sessionStorage.getItem("readings")) ?? {};
    const restored = saved.map((fields) => {
      const transcript = new Transcript(fields);
      if (!transcript.busy) return transcript;
      if (transcript.corrected) return Object.assign(transcript, { state: "stopped" });
      return Object.assign(transcript.again(fields.options), { id: fields.id, replaces: fields.replaces });
    });
    for (const transcript of restored) this.#list(transcript);
    this.show(restored.find(({ id }) => id === shown) ?? restored.at(-1));
    for (const { id, storedAt, file, mouths } of await this.#videos.all()) {
      const transcript = restored.find((each) => each.id === id);
      if (transcript) transcript.update({ file, mouths });
      else if (Date.now() - storedAt > KEPT_MS) this.#videos.delete(id);
    }
    for (const transcript of restored.filter(({ busy, file }) => busy && !file)) {
      this.close(transcript);
      this.#listener.onFailure(transcript, new Error(NOT_KEPT));
    }
    this.#readNext();
  }

  /** Read a file when its turn comes. */
  add(fields) {
    const transcript = new Transcript({ ...fields, fileName: fields.file.name });
    if (!this.transcripts.some(({ busy }) => busy)) this.#awaited = transcript;
    this.shown ??= transcript;
    this.#enqueue(transcript);
  }

  /** Show a file as it is read with other options. A reading that is under way gives up its place. */
  readAgain(before, options) {
    if (!before.file) throw new Error(`${before.fileName}: ${NOT_KEPT}`);
    const known = this.transcripts.find((each) =>
      each.videoId === before.videoId && each.state !== "stopped" &&
      Object.keys(options).every((name) => each.options[name] === options[name])
    );
    const next = known ?? before.again(options);
    if (!known) this.#enqueue(next, before);
    this.show(next);
    if (next === before || !before.busy) return;
    if (known) known.adoptNames(before);
    else next.replaces = before.replaces;
    if (before.corrected) this.cancel(before);
    else this.close(before);
  }

  show(transcript) {
    this.shown = transcript ?? null;
    this.#awaited = null;
    this.#changed();
  }

  /** What was read so far stays, if there is any. */
  cancel(transcript) {
    if (this.#reading?.transcript === transcript) this.#reading.controller.abort();
    else this.close(transcript);
  }

  close(transcript) {
    if (this.#reading?.transcript === transcript) this.#reading.controller.abort();
    const rest = (this.transcripts = this.transcripts.filter((each) => each !== transcript));
    this.#videos.delete(transcript.id);
    if (this.shown !== transcript) return this.#changed();
    this.show(
      rest.find(({ id }) => id === transcript.replaces) ?? rest.find(({ busy }) => busy) ?? rest.at(-1),
    );
  }

  #enqueue(transcript, after = null) {
    this.#list(transcript, after);
    this.#store(transcript);
    this.#changed();
    this.#readNext();
  }

  #list(transcript, after = null) {
    this.transcripts.splice(this.transcripts.indexOf(after) + 1 || Infinity, 0, transcript);
    let { revision } = transcript;
    transcript.addEventListener("change", () => {
      if (
        transcript === this.#awaited &&
        (transcript.faceCount || transcript.segments.length || transcript.outcome)
      ) {
        return this.show(transcript);
      }
      if (transcript === this.shown && transcript.revision !== revision) this.#awaited = null;
      ({ revision } = transcript);
      this.#changed(transcript);
    });
  }

  #changed(transcript = null) {
    if (transcript?.state !== "reading") this.#save();
    this.#listener.onChange();
  }

  #store({ id, file, mouths }) {
    this.#videos.put({ id, file, mouths, storedAt: Date.now() });
  }

  #save() {
    try {
      sessionStorage.setItem("readings", JSON.stringify({ saved: this.transcripts, shown: this.shown?.id }));
    } catch {
      showError(new Error("The browser has no room to keep these transcripts through a reload. Close some."));
    }
  }

  async #readNext() {
    const transcript = this.transcripts.find(({ state, file }) => state === "waiting" && file);
    if (this.#reading || !transcript) return;
    this.#reading = { transcript, controller: new AbortController() };
    try {
      await read(transcript, this.#reading.controller.signal);
      const replaced = this.transcripts.find(({ id }) => id === transcript.replaces);
      const outdone = replaced &&
        (!replaced.hasWords || (replaced.state === "stopped" && transcript.hasWords));
      if (outdone && !replaced.corrected) this.close(replaced);
      this.#listener.onFinished(transcript);
    } catch (error) {
      if (transcript.segments.length || error.passing) transcript.update({ state: "stopped" });
      else this.close(transcript);
      if (error.name !== "AbortError") this.#listener.onFailure(transcript, error);
    }
    if (this.transcripts.includes(transcript)) this.#store(transcript);
    this.#reading = null;
    this.#readNext();
  }
}
