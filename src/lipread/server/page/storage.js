// What must outlast a reload and is too large for sessionStorage: an IndexedDB store for each kind.

const STORES = ["unsaved-takes", "videos"];

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function open() {
  const request = indexedDB.open("lipread", 1);
  request.onupgradeneeded = () =>
    STORES.forEach((name) => request.result.createObjectStore(name, { keyPath: "id" }));
  return await finished(request);
}

/** Records, each with an `id`. A browser may refuse storage, and the page then works from memory alone. */
export class Store {
  static #database = null;
  #name;

  constructor(name) {
    this.#name = name;
  }

  all = async () => await this.#use((store) => store.getAll()) ?? [];
  put = (record) => this.#use((store) => store.put(record));
  delete = (id) => this.#use((store) => store.delete(id));

  async #use(work) {
    try {
      const database = await (Store.#database ??= open());
      return await finished(work(database.transaction(this.#name, "readwrite").objectStore(this.#name)));
    } catch {
      return undefined;
    }
  }
}
