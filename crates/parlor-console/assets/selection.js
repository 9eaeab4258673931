// Choosing tasks on the board.

const boxes = () => [...document.querySelectorAll("[data-selection] [name=task]")];

function count() {
  const label = document.querySelector("[data-selected]");
  if (!label) return;
  const ticked = boxes().filter((box) => box.checked).length;
  label.textContent = `${ticked} selected`;
  const all = document.querySelector("[data-all]");
  if (all) {
    all.checked = ticked > 0 && ticked === boxes().length;
    all.indeterminate = ticked > 0 && !all.checked;
  }
}

export function clearSelection() {
  document.querySelector("[data-selection]")?.reset();
  count();
}

export function handleSelection() {
  let anchor;
  let address = location.href;
  document.addEventListener("click", ({ target, shiftKey }) => {
    const all = boxes();
    if (target.matches("[data-all]")) {
      for (const box of all) box.checked = target.checked;
    } else if (all.includes(target)) {
      const ends = [all.indexOf(anchor), all.indexOf(target)].sort((a, b) => a - b);
      if (shiftKey && ends[0] >= 0) {
        for (const box of all.slice(ends[0], ends[1] + 1)) box.checked = target.checked;
      }
      anchor = target;
    } else return;
    count();
  });
  document.addEventListener("refreshing", () => {
    if (address !== location.href) clearSelection();
    address = location.href;
  });
  document.addEventListener("refreshed", count);
}
