// The phrases and the bin, drawn from the book. A row lasts as long as its phrase, so typing in it is never lost.

import { action, button, count, download, element, find, onFilesChosen, quietButton } from "./dom.js";
import { sentence, setText } from "./dom.js";
import { Views } from "./views.js";
import { listVoicesOf, rememberVoice } from "./voice.js";
import { checkLength, quoted, setMessage } from "./wording.js";

/** `board` has `say`, `record` and `bookReplaced`. */
export function setUpBookView(book, board) {
  const rows = new Views(find("#book"), phraseRow);
  const unsaved = new Views(find("#unsaved"), unsavedRow);
  const binned = new Views(find("#bin ul"), binRow);
  const undo = find("#undo");

  function render() {
    const empty = book.phrases?.size === 0 ? "None yet. Type one above, or load a book." : "";
    setText(find("#book-status"), book.problem || (book.phrases ? empty : "Loading your phrases…"));
    rows.show([...book.phrases?.keys() ?? []]);
    unsaved.show(book.unsaved.filter((take) => take.problem));
    binned.show(find("#bin").open ? book.bin.map(({ ids }) => ids[0]).reverse() : []);
    setText(find("#bin summary"), `Bin: ${count(book.bin.flatMap(({ ids }) => ids).length, "take")}`);
    find("#bin").hidden = !book.bin.length;
    setMessage(find("#last-change"), book.lastChange?.news ?? "");
    undo.parentElement.hidden = !book.lastChange;
    // It stays, and keeps the focus, so that a second press lands on nothing else.
    undo.ariaDisabled = !book.lastChange?.undo;
    find("#download-book").hidden = !(book.phrases?.size || book.bin.length || book.unsaved.length);
  }

  /** What was pressed goes with what it removed, so the way back takes the focus. */
  const removing = (work) => async () => {
    await work();
    undo.focus();
  };

  function phraseRow(phrase) {
    const say = button(element("bdi", {}, phrase), () => board.say(book.refer(phrase)), {
      className: "say",
      title: "Say it",
    });
    const number = element("small");
    const voice = element("select", { ariaLabel: `Voice of ${phrase}` });
    voice.onchange = () => rememberVoice(book.names(phrase), voice.value);
    const takes = new Views(element("ul", { className: "takes" }), (id) => takeTile(phrase, id));
    const remove = quietButton(
      "Remove the phrase",
      `Remove the phrase ${phrase}`,
      removing(() => book.remove(phrase)),
    );
    const editor = element("div", { className: "editor", hidden: true }, ...renaming(phrase));
    editor.append(element("label", {}, "Voice", voice), takes.parent, remove);
    const edit = quietButton("Edit", `Edit ${phrase}`, () => {
      editor.hidden = !editor.hidden;
      listVoicesOf(book.names(phrase), voice);
      update();
    });
    const add = quietButton("Add take", `Add take of ${phrase}`, () => board.record(book.refer(phrase)));
    const node = element("li", {}, say, element("div", { className: "tools" }, number, add, edit), editor);
    function update() {
      number.textContent = count(book.phrases.get(phrase).length, "take");
      edit.ariaExpanded = !editor.hidden;
      takes.show(editor.hidden ? [] : book.phrases.get(phrase));
    }
    return { node, say, update };
  }

  /** The form that rewords a phrase. What goes wrong is said beside it, where the typing is. */
  function renaming(phrase) {
    const name = element("input", { value: phrase, ariaLabel: `New wording of ${phrase}`, dir: "auto" });
    const note = element("p", { className: "note fault", role: "alert" });
    const merge = button("Merge the two", () => rename(true), { hidden: true });
    async function rename(merging) {
      const before = book.refer(phrase);
      if (!checkLength(name, note)) return;
      try {
        await book.rename(phrase, name.value.trim(), merging);
        rows.get(book.wording(before))?.say.focus();
      } catch (error) {
        merge.hidden = error.code !== "phrase_exists";
        const clash = `You already have ${quoted(name.value.trim())}. Merging gives it these takes too.`;
        setMessage(note, merge.hidden ? sentence(error.message) : clash);
      }
    }
    Object.assign(name, { required: true, autocomplete: "off" });
    name.oninput = () => {
      merge.hidden = true;
      checkLength(name, note);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      rename(false);
    };
    return [
      element("form", { className: "row", onsubmit }, name, element("button", {}, "Rename")),
      note,
      merge,
    ];
  }

  /** A still of a take, which plays it when pressed. */
  function watchButton(id) {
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
    return watch;
  }

  function takeTile(phrase, id) {
    const watch = watchButton(id);
    const remove = quietButton("Remove", "", removing(() => book.removeTake(phrase, id)));
    function update(at) {
      watch.ariaLabel = `Watch take ${at + 1} of ${phrase}`;
      remove.ariaLabel = `Remove take ${at + 1} of ${phrase}`;
    }
    return { node: element("li", {}, watch, remove), update };
  }

  function binRow(first) {
    const removal = () => book.bin.find(({ ids }) => ids[0] === first);
    const [watch, text, number] = [watchButton(first), element("bdi"), element("small")];
    const restore = quietButton("Restore", "", async () => {
      await book.restore(removal());
      rows.get(book.phraseOf(first))?.say.focus({ preventScroll: true });
    });
    function update() {
      const { phrase, ids } = removal();
      text.textContent = phrase;
      number.textContent = count(ids.length, "take");
      watch.ariaLabel = `Watch a removed take of ${phrase}`;
      restore.ariaLabel = `Restore ${number.textContent} of ${phrase}`;
    }
    return {
      node: element("li", {}, watch, element("span", { className: "text" }, text, number), restore),
      update,
    };
  }

  function unsavedRow(take) {
    const text = element("span");
    const retry = quietButton("Try again", `Try again to save ${take.phrase}`, () => book.retry(take));
    const discard = quietButton("Discard", `Discard the take of ${take.phrase}`, () => book.discard(take));
    function update() {
      const then = take.refused ? "It is held here." : "It is held here, and will be tried again.";
      const phrase = quoted(book.wording(take));
      setMessage(text, `A take of ${phrase} is not saved yet. ${sentence(take.problem)} ${then}`);
      retry.hidden = !take.refused;
    }
    return { node: element("li", {}, text, retry, discard), update };
  }

  undo.onclick = action(() => book.undo());
  find("#bin").ontoggle = render;
  find("#empty-bin").onclick = () => find("#confirm-emptying").showModal();
  find("#delete-for-good").onclick = action(removing(() => book.emptyBin()));
  find("#download-book").onclick = action(async () => download(await book.file(), "my.phrases"));
  onFilesChosen(find("#load-book"), find("#book-file"), async ([file]) => {
    await book.load(file);
    board.bookReplaced();
    undo.parentElement.scrollIntoView({ block: "nearest" });
  });
  book.addEventListener("change", render);
  render();
}
