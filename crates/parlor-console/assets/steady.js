// A page that changes under the pointer makes people click the wrong thing. This keeps it steady.

const AIMING = 1_500;
const SETTLING = 450;

const openQuestions = () => [...document.querySelectorAll(".question.open")].map(({ id }) => id);

export function keepSteady() {
  let address = location.href;
  let aimedAt = -Infinity;
  let questions = openQuestions();
  let settling;

  document.addEventListener("pointermove", ({ target, timeStamp }) => {
    aimedAt = target.closest?.("[data-selection] tbody") ? timeStamp : -Infinity;
  });

  // While rows are aimed at or chosen, they stay where they are and only their contents change.
  document.addEventListener("refreshing", ({ detail: fresh }) => {
    const isSameList = address === location.href;
    address = location.href;
    const [shown, rows] = [document, fresh].map((it) => it.querySelector("[data-selection] tbody"));
    if (!shown || !rows || !isSameList) return;
    if (!shown.querySelector(":checked") && performance.now() - aimedAt > AIMING) return;
    const newer = new Map([...rows.children].map((row) => [row.id, row]));
    rows.replaceChildren(...[...shown.children].map((row) => newer.get(row.id) ?? row.cloneNode(true)));
  });

  // When a question goes, the next one's Approve must not take a click that was meant for it.
  document.addEventListener("refreshed", () => {
    const before = questions;
    questions = openQuestions();
    if (before.every((id, at) => id === questions[at])) return;
    document.body.classList.add("settling");
    clearTimeout(settling);
    settling = setTimeout(() => document.body.classList.remove("settling"), SETTLING);
  });
}
