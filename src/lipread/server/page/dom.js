// Small helpers. Text only ever enters the page as text nodes, never as markup.

export const find = (selector, within = document) => within.querySelector(selector);
export const findAll = (selector) => [...document.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (label, work, properties = {}) =>
  element("button", { type: "button", onclick: action(work), ...properties }, label);

export const quietButton = (label, ariaLabel, work) => button(label, work, { className: "quiet", ariaLabel });

/** A live region is read out again whenever it is written to. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const isTyping = () => document.activeElement?.matches("input, select, textarea") ?? false;

/** Show an error at the top of the page, with any buttons that remedy it. Null clears it. */
export function showError(error, ...remedies) {
  const alert = find("#alert");
  alert.replaceChildren(...(error ? [element("span", {}, error.message), ...remedies] : []));
  if (error) alert.scrollIntoView({ block: "nearest" });
}

/** An event handler whose failure is shown on the page. */
export const action = (work) => async (event) => {
  showError(null);
  try {
    await work(event);
  } catch (error) {
    if (error.name !== "AbortError") showError(error);
  }
};

/** Let a button open a file input, and hand over what is chosen, even if it was chosen before. */
export function onFilesChosen(opener, input, work) {
  opener.onclick = () => input.click();
  input.onchange = action(() => {
    const files = [...input.files];
    input.value = "";
    return files.length && work(files);
  });
}

export function download(blob, name) {
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text) =>
  text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export const certainty = ({ sure, confidence }) =>
  sure ? `${Math.round(confidence * 100)}% confident` : "Not sure: a guess";
