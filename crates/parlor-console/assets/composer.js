// The box in which a message is written: Enter sends, and files are picked, pasted or dropped.

const chosen = new WeakMap();

function choose(form, files) {
  const list = form.querySelector(".chosen");
  for (const file of files) {
    const chip = Object.assign(document.createElement("button"), {
      type: "button",
      className: "chip",
      textContent: file.name,
      ariaLabel: `Remove ${file.name}`,
      onclick: () => chip.remove(),
    });
    chosen.set(chip, file);
    list.append(chip);
  }
  delete form.dataset.key;
  form.querySelector("textarea").focus();
}

/** Uploads the form's files, and gives them as parts of a message. */
export async function attachments(form, post) {
  const parts = [];
  for (const chip of form.querySelectorAll(".chosen .chip")) {
    const file = chosen.get(chip);
    const blob = await post("console/files", file, { "X-CSRF": form.elements.csrf.value });
    parts.push({ blob, name: file.name, media_type: file.type || "application/octet-stream" });
  }
  return parts;
}

export function clear(form) {
  form.querySelector(".chosen")?.replaceChildren();
}

/** The form that takes files at this place: a composer's, or anywhere in a chat the chat's. */
function formAt(target) {
  const place = target.closest?.(".composer") ?? target.closest?.(".room")?.querySelector("#say");
  return place?.querySelector("[type=file]")?.form;
}

export function handleComposers() {
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("textarea")) return;
    // A phone's keyboard has no Shift+Enter, so there Enter makes a new line.
    const sends = event.target.closest(".composer") && matchMedia("(hover: hover)").matches;
    if (event.ctrlKey || event.metaKey || (sends && !event.shiftKey)) {
      event.preventDefault();
      event.target.form.requestSubmit();
    }
  });
  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-attach]")) formAt(target).querySelector("[type=file]").click();
    if (target.matches("[data-example]")) {
      const box = formAt(target).elements.text;
      box.value = target.textContent;
      box.focus();
    }
  });
  document.addEventListener("change", ({ target }) => {
    if (target.type !== "file") return;
    choose(target.form, target.files);
    target.value = "";
  });
  for (const name of ["paste", "drop"]) {
    document.addEventListener(name, (event) => {
      const { files } = event.clipboardData ?? event.dataTransfer;
      const form = formAt(event.target);
      if (!form || !files.length) return;
      event.preventDefault();
      choose(form, files);
    });
  }
  document.addEventListener("dragover", (event) => formAt(event.target) && event.preventDefault());
}
