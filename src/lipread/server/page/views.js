// A list on the page that follows a changing list of keys.

/** A view is `{ node, update }`. It lasts as long as its key, and so do its focus and what was typed in it. */
export class Views {
  #views = new Map();
  #make;

  constructor(parent, make) {
    this.parent = parent;
    this.#make = make;
  }

  get(key) {
    return this.#views.get(key);
  }

  show(keys) {
    const before = this.#views;
    this.#views = new Map(keys.map((key) => [key, before.get(key) ?? this.#make(key)]));
    for (const [key, { node }] of before) if (!this.#views.has(key)) node.remove();
    let next = this.parent.firstElementChild;
    [...this.#views.values()].forEach(({ node, update }, at) => {
      if (node === next) next = node.nextElementSibling;
      else this.parent.insertBefore(node, next);
      update(at);
    });
  }
}
