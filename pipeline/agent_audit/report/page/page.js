"use strict";
// Without this script every rule's panel stays open, and links to its cases.
document.documentElement.classList.add("scripted");

// A case is in the page once. A panel gets its own copy when it first opens, with the other claims muted.
function copyCases(panel) {
  panel.querySelectorAll("a.case-link").forEach((link, index) => {
    const copy = document.getElementById(link.hash.slice(1)).cloneNode(true);
    copy.removeAttribute("id");
    copy.hidden = false;
    copy.open = index === 0;
    copy.querySelector("summary").replaceChildren(...link.childNodes);
    for (const part of copy.querySelectorAll("[data-claims]")) {
      part.classList.toggle("other", !part.dataset.claims.split(" ").includes(panel.dataset.claim));
    }
    link.replaceWith(copy);
  });
}

function addCopyButtons() {
  for (const command of document.querySelectorAll("code.command")) {
    const button = Object.assign(document.createElement("button"), { className: "copy", textContent: "Copy" });
    command.after(button);
  }
}

// Where the clipboard is refused, the command is left selected.
async function copyCommand(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

// A row is shown if it has every word searched for and, when some statuses are pressed, one of those.
function applyFilter(scope) {
  const words = scope.querySelector("input").value.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = [...scope.querySelectorAll('[aria-pressed="true"]')].map((button) => button.dataset.shows);
  const rows = [...scope.querySelectorAll("[data-status]")];
  const active = words.length + wanted.length > 0;
  for (const row of rows) {
    const text = `${row.textContent} ${row.dataset.also ?? ""}`.toLowerCase();
    row.hidden = (wanted.length > 0 && !wanted.includes(row.dataset.status)) || !words.every((word) => text.includes(word));
  }
  for (const group of scope.querySelectorAll("details.group")) {
    group.wasOpen ??= group.open;
    group.hidden = !group.querySelector("[data-status]:not([hidden])");
    group.open = active || group.wasOpen;
    if (!active) group.wasOpen = null;
  }
  const shown = rows.filter((row) => !row.hidden).length;
  scope.querySelector("output").textContent = active ? (shown ? `${shown} shown` : "Nothing matches") : "";
}

// Cells with nothing to sort by go last, whichever way the rest are sorted.
function sortRows(header) {
  const body = header.closest("table").tBodies[0];
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  for (const other of header.parentElement.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const keyOf = (row) => row.cells[header.cellIndex].dataset.key ?? row.cells[header.cellIndex].textContent.trim();
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [keyOf(first), keyOf(second)];
    if (a === "" || b === "") return (a === "") - (b === "");
    return (ascending ? 1 : -1) * (isNaN(a - b) ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
  });
  body.append(...rows);
}

function buttonOf(panel) {
  return document.querySelector(`button[aria-controls="${panel.id}"]`);
}

function setOpen(panel, open) {
  if (open) copyCases(panel);
  panel.classList.toggle("open", open);
  buttonOf(panel).setAttribute("aria-expanded", open);
}

function reveal(id) {
  // A comparison links to every case, and a large run's page has only a line for those that it leaves out.
  const target = document.getElementById(id) ?? (id.startsWith("case-") ? document.getElementById("left-out") : null);
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (target?.matches(".panel")) {
    setOpen(target, true);
    buttonOf(target).focus({ preventScroll: true });
    buttonOf(target).closest(".line").scrollIntoView();
  } else if (target?.matches("details")) {
    target.hidden = false;
    target.querySelector("summary").focus({ preventScroll: true });
    target.scrollIntoView();
  } else {
    target?.scrollIntoView();
  }
  return target !== null;
}

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-opens]");
  const link = event.target.closest('a[href^="#"]');
  const button = event.target.closest("button");
  // Dragging over a claim's words selects them, and should not also toggle its panel.
  if (opener && (opener.matches("button") || getSelection().isCollapsed)) {
    const panel = document.getElementById(opener.dataset.opens);
    setOpen(panel, !panel.classList.contains("open"));
    buttonOf(panel).focus({ preventScroll: true });
  } else if (link && link.hash === location.hash && reveal(link.hash.slice(1))) {
    // Any other link is followed, so that Back returns to it, and is revealed when the address changes.
    event.preventDefault();
  } else if (button?.matches(".copy")) {
    copyCommand(button);
  } else if (button?.matches("[data-shows]")) {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    applyFilter(button.closest("[data-filter]"));
  } else if (button?.matches("[data-sorts]")) {
    sortRows(button.parentElement);
  }
});

document.addEventListener("input", (event) => applyFilter(event.target.closest("[data-filter]")));
document.addEventListener("DOMContentLoaded", addCopyButtons);

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  const panel = event.target.closest(".panel") ?? document.getElementById(event.target.dataset.opens);
  if (panel) {
    setOpen(panel, false);
    buttonOf(panel).focus();
  }
});

for (const name of ["load", "hashchange"]) addEventListener(name, () => reveal(location.hash.slice(1)));

// After Back, a browser puts the words back in a search box, a moment after the page is shown and with no event.
addEventListener("pageshow", () =>
  setTimeout(() => {
    for (const box of document.querySelectorAll("[data-filter] input")) applyFilter(box.closest("[data-filter]"));
  }),
);
