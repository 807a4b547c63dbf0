// The list of phrases, drawn from the book. A row lasts as long as its phrase, so typing in it is never lost.

import { action, button, count, download, element, find, onFilesChosen, quietButton } from "./dom.js";
import { sentence, setText, showError } from "./dom.js";
import { Views } from "./views.js";

/** `board` has `say`, `record` and `bookReplaced`. */
export function setUpBookView(book, board) {
  const rows = new Views(find("#book"), phraseRow);
  const unsaved = new Views(find("#unsaved"), unsavedRow);
  const undo = find("#undo");

  function render() {
    const empty = book.phrases?.size === 0 ? "None yet. Type one above, or load a book." : "";
    setText(find("#book-status"), book.problem || (book.phrases ? empty : "Loading your phrases…"));
    rows.show([...book.phrases?.keys() ?? []]);
    unsaved.show(book.unsaved.filter((take) => take.problem));
    setText(find("#last-change"), book.history.at(-1)?.news ?? "");
    undo.parentElement.hidden = !book.history.length;
    find("#download-book").hidden = !book.phrases?.size;
  }

  /** What was pressed goes with what it removed, so the way back takes the focus. */
  const removing = (work) => async () => {
    await work();
    undo.focus();
  };

  function phraseRow(phrase) {
    const say = button(element("bdi", {}, phrase), () => board.say(phrase), {
      className: "say",
      title: "Say it",
    });
    const number = element("small");
    const name = element("input", { value: phrase, ariaLabel: `New wording of ${phrase}`, dir: "auto" });
    const rename = element("form", { className: "row" }, name, element("button", {}, "Rename"));
    Object.assign(name, { maxLength: 200, required: true, autocomplete: "off" });
    rename.onsubmit = action(async (event) => {
      event.preventDefault();
      await book.rename(phrase, name.value);
      if (!node.isConnected) (rows.get(name.value.trim())?.say ?? undo).focus();
    });
    const takes = new Views(element("ul", { className: "takes" }), (id) => takeTile(phrase, id));
    const remove = quietButton(
      "Remove the phrase",
      `Remove the phrase ${phrase}`,
      removing(() => book.remove(phrase)),
    );
    const editor = element("div", { className: "editor", hidden: true }, rename, takes.parent, remove);
    const edit = quietButton("Edit", `Edit ${phrase}`, () => {
      editor.hidden = !editor.hidden;
      update();
    });
    const add = quietButton("Add take", `Add take of ${phrase}`, () => board.record(phrase));
    const node = element("li", {}, say, element("div", { className: "tools" }, number, add, edit), editor);
    function update() {
      number.textContent = count(book.phrases.get(phrase).length, "take");
      edit.ariaExpanded = !editor.hidden;
      takes.show(editor.hidden ? [] : book.phrases.get(phrase));
    }
    return { node, say, update };
  }

  function takeTile(phrase, id) {
    const canvas = element("canvas", { width: 96, height: 96 });
    const load = async () => createImageBitmap(await book.image(id));
    let timer = 0;
    const draw = (strip, share) => {
      const side = strip.width;
      const top = Math.min(Math.floor(share * strip.height / side) * side, strip.height - side);
      canvas.getContext("2d").drawImage(strip, 0, top, side, side, 0, 0, canvas.width, canvas.height);
    };
    const watch = button(canvas, async () => {
      const strip = await load();
      const [began, lengthMs] = [performance.now(), 1000 * strip.height / strip.width / book.frameRate];
      clearInterval(timer);
      timer = setInterval(() => {
        const share = (performance.now() - began) / lengthMs;
        draw(strip, share);
        if (share >= 1) clearInterval(timer);
      }, 1000 / book.frameRate);
    }, { className: "watch" });
    load().then((strip) => draw(strip, 0.5), () => {});
    const remove = quietButton("Remove", "", removing(() => book.removeTake(phrase, id)));
    function update(at) {
      watch.ariaLabel = `Watch take ${at + 1} of ${phrase}`;
      remove.ariaLabel = `Remove take ${at + 1} of ${phrase}`;
    }
    return { node: element("li", {}, watch, remove), update };
  }

  function unsavedRow(take) {
    const text = element("span");
    const retry = quietButton("Try again", `Try again to save ${take.phrase}`, () => book.retry(take));
    const discard = quietButton("Discard", `Discard the take of ${take.phrase}`, () => book.discard(take));
    function update() {
      const then = take.refused ? "It is held here." : "It is held here, and will be tried again.";
      setText(text, `A take of “${take.phrase}” is not saved yet. ${sentence(take.problem)} ${then}`);
      retry.hidden = !take.refused;
    }
    return { node: element("li", {}, text, retry, discard), update };
  }

  undo.onclick = action(async () => {
    await book.undo(book.history.at(-1));
    if (!book.history.length) (find("#book .say") ?? find("#load-book")).focus();
  });
  find("#download-book").onclick = action(async () => download(await book.file(), "my.phrases"));
  onFilesChosen(find("#load-book"), find("#book-file"), async ([file]) => {
    if (await book.load(file)) board.bookReplaced();
    else showError(new Error(`Every take in ${file.name} is already here.`));
  });
  book.addEventListener("change", render);
  render();
}
