// The server's routes, and its token.

import { find } from "./dom.js";

const token = () => sessionStorage.getItem("token");

export async function request(path, options = {}) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it still running?");
  });
  if (response.status === 401) {
    await askForToken();
    return request(path, options);
  }
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

export function openLive(query) {
  const address = new URL(`v1/live?${new URLSearchParams(query)}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const hex = [...(token() ?? "")].map((char) => char.charCodeAt(0).toString(16)).join("");
  return new WebSocket(address, hex ? ["lipread", `token.${hex}`] : ["lipread"]);
}

async function askForToken() {
  const dialog = find("#sign-in");
  if (token()) find(".note", dialog).textContent = "That is not the token. Try again.";
  if (!dialog.open) dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  const input = find("input", dialog);
  if (input.validity.valid) sessionStorage.setItem("token", input.value);
}
