// Keyboard shortcuts. The shell's dialog lists them.

import { clearSelection } from "./selection.js";

const CHORD = 1_500;

function move(step) {
  const items = [...document.querySelectorAll("[data-item]")].filter((item) => item.offsetParent);
  const here = document.activeElement.closest("tr, li, [data-item]");
  const at = items.findIndex((item) => here?.contains(item));
  items[Math.max(0, Math.min(items.length - 1, at + step))]?.focus();
}

function search() {
  const field = document.getElementById("search");
  if (field) field.select();
  else location.assign("./#search");
}

const COMMANDS = {
  j: () => move(1),
  k: () => move(-1),
  x: () => document.activeElement.closest("tr")?.querySelector("[name=task]")?.click(),
  "/": search,
  "?": () => document.getElementById("keys").showModal(),
  Escape: clearSelection,
};

export function handleKeys() {
  let goingUntil = 0;
  document.addEventListener("keydown", (event) => {
    const { key, target, timeStamp } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog")) return;
    if (!document.getElementById("app")) return;
    if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) {
      if (key === "Escape") target.blur();
      return;
    }
    const isGoing = timeStamp < goingUntil;
    goingUntil = key === "g" ? timeStamp + CHORD : 0;
    if (isGoing) {
      [...document.querySelectorAll("[data-go]")].find((link) => link.dataset.go === key)?.click();
    } else if (Object.hasOwn(COMMANDS, key)) {
      event.preventDefault();
      COMMANDS[key]();
    }
  });
}
