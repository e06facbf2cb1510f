"use strict";
// Without this script every claim's panel stays open, and links to its cases.
document.documentElement.classList.add("scripted");

// A case is in the page once. A panel gets its own copy when it first opens, with the other claims muted.
function copyCases(panel) {
  panel.querySelectorAll("a.case-link").forEach((link, index) => {
    const copy = document.getElementById(link.hash.slice(1)).cloneNode(true);
    copy.removeAttribute("id");
    copy.open = index === 0;
    copy.querySelector("summary").replaceChildren(...link.childNodes);
    for (const part of copy.querySelectorAll("[data-claims]")) {
      part.classList.toggle("other", !part.dataset.claims.split(" ").includes(panel.dataset.claim));
    }
    link.replaceWith(copy);
  });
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
  const target = document.getElementById(id);
  if (target?.matches(".panel")) {
    setOpen(target, true);
    buttonOf(target).focus({ preventScroll: true });
    buttonOf(target).closest(".line").scrollIntoView();
  } else if (target?.matches("details")) {
    target.open = true;
    target.querySelector("summary").focus({ preventScroll: true });
    target.scrollIntoView();
  } else {
    return false;
  }
  return true;
}

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-opens]");
  const link = event.target.closest('a[href^="#"]');
  // Dragging over a claim's words selects them, and should not also toggle its panel.
  if (opener && (opener.matches("button") || getSelection().isCollapsed)) {
    const panel = document.getElementById(opener.dataset.opens);
    setOpen(panel, !panel.classList.contains("open"));
  } else if (link && reveal(link.hash.slice(1))) {
    event.preventDefault();
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  const panel = event.target.closest(".panel") ?? document.getElementById(event.target.dataset.opens);
  if (panel) {
    setOpen(panel, false);
    buttonOf(panel).focus();
  }
});

for (const name of ["load", "hashchange"]) addEventListener(name, () => reveal(location.hash.slice(1)));
