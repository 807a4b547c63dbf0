// The controls that say how a file is read.

import { find } from "./dom.js";
import { chooseModel, chosenModel, onModelChosen } from "./models.js";

// Arrow keys change a closed menu at every step, so it must rest for this long.
const REST_MS = 1000;
const LANGUAGES = new Intl.DisplayNames(["en"], { type: "language" });
const MOST_PROMPT_SHOWN = 24;

/** The options in a few words, by which two readings of a file can be told apart. */
export function describe({ model, language, lipsOnly, cropped, prompt }) {
  const letters = [...prompt];
  const hint = letters.slice(0, MOST_PROMPT_SHOWN).join("") + (letters.length > MOST_PROMPT_SHOWN ? "…" : "");
  const parts = [language && LANGUAGES.of(language), lipsOnly && "lips only", cropped && "as a mouth"];
  return [model, ...parts, hint && `“${hint}”`].filter(Boolean).join(", ");
}

export class Choices {
  #lipsOnly = find("#lips-only");
  #cropped = find("#cropped");
  #language = find("#language");
  #prompt = find("#prompt");
  #shown = null;
  #timer = 0;
  /** It stands for one visit to a menu by keyboard. */
  #visit = null;
  #onChange;

  /** `onChange` is given the visit, if the change is one of the steps that a keyboard makes through a menu. */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#lipsOnly.onchange = this.#cropped.onchange = () => this.#commit();
    this.#language.onchange = () => this.#menuChanged();
    this.#prompt.oninput = () => this.#offerPrompt();
    this.#prompt.form.onsubmit = (event) => {
      event.preventDefault();
      this.#prompt.focus();
      this.#commit();
    };
    onModelChosen(({ detail }) => {
      this.#fitModel();
      if (detail === "listed") this.show(this.#shown);
      else if (!detail && !find("#video").hidden) this.#menuChanged();
    });
    for (const menu of [this.#language, find("#model")]) {
      menu.addEventListener(
        "keydown",
        ({ key }) => key === "Enter" ? this.#endVisit() : (this.#visit ??= {}),
      );
      for (const type of ["blur", "pointerdown"]) menu.addEventListener(type, () => this.#endVisit());
    }
  }

  /** A control that the model has no use for is hidden, and counts as not set. */
  get options() {
    const offered = (control) => !control.closest(".choices > [hidden]");
    return {
      model: chosenModel()?.id,
      lipsOnly: offered(this.#lipsOnly) && this.#lipsOnly.checked,
      cropped: this.#cropped.checked,
      language: offered(this.#language) ? this.#language.value : "",
      prompt: offered(this.#prompt) ? this.#prompt.value.trim() : "",
    };
  }

  /** Set the controls to the options of the transcript in view. With none, they stay as they are. */
  show(options) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#shown = options;
    if (options && !find("#video").hidden) {
      chooseModel(options.model);
      this.#lipsOnly.checked = options.lipsOnly;
      this.#cropped.checked = options.cropped;
      this.#language.value = options.language;
      this.#prompt.value = options.prompt;
    }
    this.#offerPrompt();
  }

  #menuChanged() {
    clearTimeout(this.#timer);
    if (this.#visit) this.#timer = setTimeout(() => this.#commit(), REST_MS);
    else this.#commit();
  }

  #endVisit() {
    if (this.#timer) this.#commit();
    this.#visit = null;
  }

  #commit() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#onChange(this.#visit);
  }

  #offerPrompt() {
    find("button", this.#prompt.form).hidden = !this.#shown || this.#shown.prompt === this.options.prompt;
  }

  #fitModel() {
    const { id, lips_model: lips, speech_model: speech, domain, languages } = chosenModel();
    const first = speech ? `Speech in the sound is read by ${speech}. With none, ${lips}` : id;
    find("#video .domain").textContent = domain && `${first} reads ${domain.replace(/\.$/, "")}.`;
    const menu = this.#language;
    const options = languages.map((code) => new Option(LANGUAGES.of(code), code, false, code === menu.value));
    options.sort((one, other) => one.text.localeCompare(other.text));
    menu.replaceChildren(new Option("Detect", ""), ...options);
    menu.parentElement.hidden = this.#prompt.form.hidden = !languages.length;
    this.#lipsOnly.parentElement.hidden = !lips;
  }
}
