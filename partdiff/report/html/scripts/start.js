// Starts the page. A suite's entries are drawn when they are first opened.

function start() {
  document.documentElement.classList.add("scripted");
  wireTheme(document.querySelector(".theme"));
  document.querySelectorAll(".copy").forEach(wireCopy);
  wirePrint();

  const explorers = new Map();
  const isOpen = (view) => view.closest(".entry")?.open ?? true;
  for (const view of document.querySelectorAll(".view:has(.explorer)")) {
    const draw = () => isOpen(view) && !explorers.has(view) && explorers.set(view, new Explorer(view));
    view.closest(".entry")?.addEventListener("toggle", draw);
    draw();
  }

  document.addEventListener("keydown", (event) => {
    const inSight = (view) => isOpen(view) && view.getBoundingClientRect().bottom > innerHeight / 3;
    const view = event.target.closest(".view") ?? [...document.querySelectorAll(".view")].find(inSight);
    if (explorers.has(view) && handleKey(explorers.get(view), event)) event.preventDefault();
  });

  const openEntry = (hash) => {
    const entry = document.getElementById(hash.slice(1));
    if (!entry?.matches(".entry")) return;
    entry.open = true;
    entry.scrollIntoView(); // while it was closed, the page may have been too short to scroll there
  };
  for (const link of document.querySelectorAll(".overview a")) {
    link.addEventListener("click", () => openEntry(link.hash));
  }
  addEventListener("hashchange", () => openEntry(location.hash));
  openEntry(location.hash);
}

document.addEventListener("DOMContentLoaded", start);
