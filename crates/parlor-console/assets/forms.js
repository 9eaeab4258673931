// Sends forms without leaving the page, and keeps filters in the address.

import { attachments, clear } from "./composer.js";
import { refresh, swap } from "./live.js";

const TYPING_PAUSE = 200;
const STRETCHES = 50;

let stretchesLeft = STRETCHES;

export function toast(words, tone = "good") {
  const toasts = document.getElementById("toasts");
  const line = Object.assign(document.createElement("p"), {
    className: `notice ${tone}`,
    textContent: words,
  });
  toasts?.replaceChildren(line);
  setTimeout(() => line.remove(), tone === "good" ? 4_000 : 10_000);
}

function confirmed(words) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = words;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Gives the hub's JSON, or throws an error that is fit to show. */
export async function post(url, body, headers = {}) {
  const options = { method: "POST", body, headers: { Accept: "application/json", ...headers } };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The hub cannot be reached. Try again when it is back.");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  if (response.status === 401) throw new Error("You are signed out. Reload the page to sign in.");
  const words = [reply.message ?? reply.error?.message, reply.hint].filter(Boolean).join(" ");
  throw new Error(words || `The hub answered ${response.status}.`);
}

function showError(form, words) {
  const place = form.querySelector(".error");
  if (place) place.textContent = words;
  else if (words) toast(words, "bad");
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const question = body.has("everything") && form.matches("[data-selection]")
    ? `${button.textContent} every task that fits the filter, on every page?`
    : button?.dataset.confirm;
  if (question && !(await confirmed(question))) return;
  form.setAttribute("aria-busy", "true");
  showError(form, "");
  try {
    // If the reply is lost and the same is sent again, the hub takes it once.
    body.set("key", (form.dataset.key ??= crypto.getRandomValues(new Uint32Array(4)).join("-")));
    for (const file of await attachments(form, post)) body.append("file", JSON.stringify(file));
    const { message, go } = await post(form.getAttribute("action"), body);
    delete form.dataset.key;
    if (go && !go.startsWith(`${location.pathname}?`)) return location.assign(go);
    // The next message may have been begun meanwhile.
    const next = form.elements.text?.value.replace(body.get("text"), "");
    form.reset();
    clear(form);
    if (next) form.elements.text.value = next;
    document.getElementById("messages")?.scrollTo(0, 0);
    if (message) toast(message);
    await (go ? swap(go, { replace: true }) : refresh());
  } catch (error) {
    showError(form, error.message);
  } finally {
    form.removeAttribute("aria-busy");
  }
}

function filter(form) {
  stretchesLeft = STRETCHES;
  const url = new URL(form.action);
  url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  swap(url, { replace: true });
}

// The hub searches a bounded stretch of the board at a time.
function searchOnward() {
  const link = document.querySelector("[data-onward]");
  if (link && stretchesLeft-- > 0) swap(link.href, { replace: true });
}

export function handleForms() {
  let typing;
  searchOnward();
  document.addEventListener("refreshed", searchOnward);
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.matches("[data-plain], [method=dialog]")) return;
    event.preventDefault();
    if (form.matches("[data-filter]")) filter(form);
    else if (!form.hasAttribute("aria-busy")) send(form, event.submitter);
  });
  document.addEventListener("input", ({ target: { form, type } }) => {
    delete form?.dataset.key;
    if (!form?.matches("[data-filter]")) return;
    clearTimeout(typing);
    typing = setTimeout(filter, type === "search" ? TYPING_PAUSE : 0, form);
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-swap]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    swap(link.href);
  });
}
