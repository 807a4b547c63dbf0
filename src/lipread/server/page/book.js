// The phrase book. It owns the server's listing, the takes that are not saved yet, and the last change.

import { form, persist, request, send } from "./api.js";
import { count, sentence } from "./dom.js";
import { Store } from "./storage.js";
import { quoted } from "./wording.js";

const route = (query) => `v1/phrases?${new URLSearchParams(query)}`;

export class Book extends EventTarget {
  /** Each phrase and its takes' ids. Null until the server has said. */
  phrases = null;
  /** What was removed, oldest first, as `{phrase, ids}`. */
  bin = [];
  frameRate = 0;
  /** Why the listing may be out of date. */
  problem = "";
  /** Takes on their way, as `{id, phrase, beside, image, problem, refused}`. */
  unsaved = [];
  /** What the last change did, as `{news, undo}`. Once it is undone, its `undo` is null. */
  lastChange = null;
  #store = new Store("unsaved-takes");
  #refreshing = false;
  #saving = false;
  #onSaved;
  // Requests go one at a time, so that an old listing never replaces a newer one.
  #last = Promise.resolve(null);

  constructor(onSaved) {
    super();
    this.#onSaved = onSaved;
  }

  /** Save the takes that an earlier visit could not. */
  async resume() {
    this.unsaved.push(...(await this.#store.all()).map((take) => ({ ...take, problem: "", refused: false })));
    this.#saveAll();
  }

  /** The phrase that has this take, if it is in the book and not in the bin. */
  phraseOf = (id) => [...this.phrases ?? []].find(([, ids]) => ids.includes(id))?.[0];

  /** `{phrase, beside}` names a phrase by one of its takes, and so outlasts a change of its wording. */
  refer = (phrase) => ({ phrase, beside: this.phrases?.get(phrase)?.[0] ?? "" });

  /** The present wording of a phrase that `refer` named. */
  wording = ({ phrase = "", beside = "" }) =>
    this.phraseOf(beside) ?? this.bin.find(({ ids }) => ids.includes(beside))?.phrase ?? phrase;

  /** All that a phrase is known by: its takes' ids, and its wording. */
  names = (phrase) => [...this.phrases?.get(phrase) ?? [], phrase];

  async refresh() {
    if (this.#refreshing) return;
    this.#refreshing = true;
    const failed = (error, then = "") => {
      this.problem = `Your phrases could not be loaded. ${sentence(error.message)}${then}`;
      this.#changed();
    };
    const ask = () => this.#inTurn(() => request("v1/phrases"));
    await persist(ask, (error) => failed(error, " Trying again…")).catch(failed);
    this.#refreshing = false;
  }

  /** The take is held, through failures and reloads, until it is saved or discarded. */
  save({ phrase, beside }, { id, image }) {
    this.#store.put({ id, phrase, beside, image });
    this.unsaved.push({ id, phrase, beside, image, problem: "", refused: false });
    this.#saveAll();
  }

  retry(take) {
    Object.assign(take, { problem: "", refused: false });
    this.#saveAll();
  }

  discard(take) {
    this.unsaved = this.unsaved.filter((each) => each !== take);
    this.#store.delete(take.id);
    this.#changed();
  }

  rename = (phrase, to, merge) =>
    this.#change(
      merge ? `Merged ${quoted(phrase)} into ${quoted(to)}.` : `Renamed ${quoted(phrase)} to ${quoted(to)}.`,
      () => request(route({ phrase, to, merge }), { method: "PATCH" }),
    );

  remove = (phrase) =>
    this.#change(
      `Moved ${quoted(phrase)} to the bin.`,
      () => request(route({ phrase }), { method: "DELETE" }),
    );

  removeTake = (phrase, id) =>
    this.#change(
      `Moved a take of ${quoted(phrase)} to the bin.`,
      () => request(route({ phrase, "take_id": id }), { method: "DELETE" }),
    );

  restore = ({ phrase, ids }) =>
    this.#change(
      `Restored ${count(ids.length, "take")} of ${quoted(phrase)}.`,
      () =>
        request(`v1/phrases/restore?${new URLSearchParams(ids.map((id) => ["take_id", id]))}`, {
          method: "POST",
        }),
    );

  async emptyBin() {
    await this.#inTurn(() => request("v1/phrases/bin", { method: "DELETE" }));
    this.lastChange = { news: "Emptied the bin.", undo: null };
    this.#changed();
  }

  /** Add the takes of a book's file. */
  async load(file) {
    const upload = async () =>
      (await send("v1/phrases/book", { method: "POST", body: form({ file }) })).json();
    const news = ({ undo, kept_aside: aside }) =>
      (undo.remove.length
        ? `Added ${count(undo.remove.length, "take")} from ${file.name}.`
        : `Every take in ${file.name} is already here.`) +
      (aside ? ` The damaged book is kept beside it, as ${aside}.` : "");
    await this.#change(news, upload);
    this.unsaved.forEach((take) => this.retry(take));
  }

  /** Only the last change is undone, so a second press does nothing. Older removals are in the bin. */
  async undo() {
    const change = this.lastChange;
    if (!change?.undo) return;
    await this.#inTurn(() => request("v1/phrases/undo", { method: "POST", json: change.undo }));
    if (!change.undo) return;
    const binned = change.undo.remove.length ? " What it added is in the bin." : "";
    Object.assign(change, { news: `Undone: ${change.news}${binned}`, undo: null });
    this.#changed();
  }

  /** The book's file, with any takes that are held here. */
  async file() {
    const takes = this.unsaved.map((take) => ({ phrase: this.wording(take), image: take.image }));
    return (await send("v1/phrases/copy", { method: "POST", json: { takes } })).blob();
  }

  image = (id) => request(`v1/phrases/takes/${id}`, { as: "blob" });

  async #saveAll() {
    this.#changed();
    if (this.#saving) return;
    this.#saving = true;
    for (let take; (take = this.unsaved.find((each) => !each.refused));) await this.#saveOne(take);
    this.#saving = false;
  }

  async #saveOne(take) {
    const { beside = "" } = take;
    const body = Uint8Array.from(atob(take.image), (char) => char.charCodeAt(0));
    const post = () => request(route({ phrase: this.wording(take), beside }), { method: "POST", body });
    const failed = (error) => {
      Object.assign(take, { problem: error.message, refused: !error.passing });
      this.#changed();
    };
    try {
      const news = ({ undo }) => `Added a take of ${quoted(undo.remove[0].phrase)}.`;
      const answer = await persist(() => this.unsaved.includes(take) && this.#change(news, post), failed);
      if (answer) this.#onSaved(take.id, answer);
      this.discard(take);
    } catch (error) {
      failed(error);
    }
  }

  /** `news` says what was done, or is a function of the answer that does. */
  async #change(news, ask) {
    const answer = await this.#inTurn(ask).catch((error) => {
      // Another tab may have changed the book, or this change may have been made with no answer.
      this.refresh();
      throw error;
    });
    const undo = answer.undo.remove.length || answer.undo.restore.length ? answer.undo : null;
    this.lastChange = { news: typeof news === "string" ? news : news(answer), undo };
    this.#changed();
    return answer;
  }

  #inTurn(ask) {
    const turn = this.#last.then(ask).then((answer) => {
      const ids = (text) => answer.takes.filter(({ phrase }) => phrase === text).map(({ id }) => id);
      this.phrases = new Map(answer.phrases.map(({ phrase }) => [phrase, ids(phrase)]));
      this.bin = answer.bin;
      this.frameRate = answer.frame_rate;
      this.problem = "";
      this.#changed();
      return answer;
    });
    this.#last = turn.catch(() => {});
    return turn;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
