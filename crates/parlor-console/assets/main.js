import { handleComposers } from "./composer.js";
import { handleForms, toast } from "./forms.js";
import { handleKeys } from "./keys.js";
import { stayLive } from "./live.js";
import { handleSelection } from "./selection.js";
import { keepSteady } from "./steady.js";

// The hub reads the cookie, so a page never shows in the wrong theme first.
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const { dataset } = document.documentElement;
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  const seconds = dataset.theme === system ? 0 : 365 * 86_400;
  const path = new URL(document.baseURI).pathname;
  document.cookie = `parlor_theme=${dataset.theme}; Path=${path}; Max-Age=${seconds}; SameSite=Lax`;
}

async function copy(code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    toast("Copied.");
  } catch {
    // There is no clipboard over plain HTTP beyond this machine.
    getSelection().selectAllChildren(code);
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  if (target.closest("[data-keys]")) document.getElementById("keys").showModal();
  if (target.closest("[data-copy]")) copy(target.closest(".copyable").querySelector("code"));
});

document.addEventListener("pointerover", ({ target }) => {
  if (target.matches?.("time")) target.title = new Date(target.dateTime).toLocaleString();
});

handleComposers();
handleForms();
handleKeys();
handleSelection();
keepSteady();
stayLive();
