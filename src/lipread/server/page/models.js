// The served models. This module owns their list and the menu that chooses one.

import { persist, request } from "./api.js";
import { find, showError } from "./dom.js";

const menu = find("#model");
let models = [];

/** Undefined until the list has come. */
export const chosenModel = () => modelNamed(menu.value);
export const modelNamed = (name) => models.find(({ id }) => id === name);
export const onModelChosen = (listener) => menu.addEventListener("change", listener);

/** Listeners get an event whose `detail` is "set", or "listed" when the list comes. The user's has none. */
export function chooseModel(name) {
  if (!modelNamed(name) || menu.value === name) return;
  menu.value = name;
  menu.dispatchEvent(new CustomEvent("change", { detail: "set" }));
}

export async function loadModels() {
  const notice = find("#connection");
  const waiting = (error) => (notice.textContent = `${error.message} Trying again…`);
  try {
    models = (await persist(() => request("v1/models"), waiting)).data.filter((model) => !model.alias_of);
  } catch (error) {
    return showError(error);
  } finally {
    notice.textContent = "";
  }
  menu.replaceChildren(...models.map(({ id }) => new Option(id)));
  menu.dispatchEvent(new CustomEvent("change", { detail: "listed" }));
}
