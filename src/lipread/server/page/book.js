// The phrase book. It owns the server's listing, the takes that are not saved yet, and what can be undone.

import { form, persist, request, send } from "./api.js";
import { count } from "./dom.js";
import { Store } from "./storage.js";

const route = (query) => `v1/phrases?${new URLSearchParams(query)}`;

export class Book extends EventTarget {
  /** Each phrase and its takes' ids. Null until the server has said. */
  phrases = null;
  frameRate = 0;
  /** Why the listing may be out of date. */
  problem = "";
  /** Takes on their way, as `{id, phrase, image, problem, refused}`. */
  unsaved = [];
  /** What each change did, latest last, with the server's `undo` for it. */
  history = [];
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

  async refresh() {
    if (this.#refreshing) return;
    this.#refreshing = true;
    const failed = (error, then = "") => {
      this.problem = `Your phrases could not be loaded. ${error.message}${then}`;
      this.#changed();
    };
    const ask = () => this.#inTurn(() => request("v1/phrases"));
    await persist(ask, (error) => failed(error, " Trying again…")).catch(failed);
    this.#refreshing = false;
  }

  /** The take is held, through failures and reloads, until it is saved or discarded. */
  save(phrase, { id, image }) {
    this.#store.put({ id, phrase, image });
    this.unsaved.push({ id, phrase, image, problem: "", refused: false });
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

  rename = (phrase, to) =>
    this.#change(
      `Renamed “${phrase}” to “${to}”.`,
      () => request(route({ phrase, to }), { method: "PATCH" }),
    );

  remove = (phrase) =>
    this.#change(`Removed “${phrase}”.`, () => request(route({ phrase }), { method: "DELETE" }));

  removeTake = (phrase, id) =>
    this.#change(
      `Removed a take of “${phrase}”.`,
      () => request(route({ phrase, "take_id": id }), { method: "DELETE" }),
    );

  /** Resolves to the number of takes that were new. */
  async load(file) {
    const upload = async () =>
      (await send("v1/phrases/book", { method: "POST", body: form({ file }) })).json();
    const news = ({ undo }) => `Added ${count(undo.remove.length, "take")} from ${file.name}.`;
    return (await this.#change(news, upload)).undo.remove.length;
  }

  async undo(change) {
    await this.#inTurn(() => request("v1/phrases/undo", { method: "POST", json: change.undo }));
    this.history = this.history.filter((each) => each !== change);
    this.#changed();
  }

  file = async () => (await send("v1/phrases/book")).blob();
  image = (id) => request(`v1/phrases/takes/${id}`, { as: "blob" });

  async #saveAll() {
    this.#changed();
    if (this.#saving) return;
    this.#saving = true;
    for (let take; (take = this.unsaved.find((each) => !each.refused));) await this.#saveOne(take);
    this.#saving = false;
  }

  async #saveOne(take) {
    const { phrase } = take;
    const body = Uint8Array.from(atob(take.image), (char) => char.charCodeAt(0));
    const post = () => request(route({ phrase }), { method: "POST", body });
    const failed = (error) => {
      Object.assign(take, { problem: error.message, refused: !error.passing });
      this.#changed();
    };
    try {
      const attempt = () => this.unsaved.includes(take) && this.#change(`Added a take of “${phrase}”.`, post);
      const answer = await persist(attempt, failed);
      this.discard(take);
      if (answer) this.#onSaved(take.id, answer);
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
    const { undo } = answer;
    if (undo.remove.length || undo.restore.length) {
      this.history.push({ news: typeof news === "string" ? news : news(answer), undo });
    }
    this.#changed();
    return answer;
  }

  #inTurn(ask) {
    const turn = this.#last.then(ask).then((answer) => {
      const ids = (text) => answer.takes.filter(({ phrase }) => phrase === text).map(({ id }) => id);
      this.phrases = new Map(answer.phrases.map(({ phrase }) => [phrase, ids(phrase)]));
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
