// The controls that need no graph: the theme and the copy buttons.

function wireTheme(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const page = document.documentElement.dataset;
  const isDark = () => (page.theme ? page.theme === "dark" : system.matches);
  const show = () => button.setAttribute("aria-pressed", isDark());
  button.addEventListener("click", () => {
    page.theme = isDark() ? "light" : "dark";
    stored((storage) => storage.setItem("partdiff-theme", page.theme));
    show();
  });
  page.theme = stored((storage) => storage.getItem("partdiff-theme")) ?? "";
  system.addEventListener("change", show);
  show();
}

function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // a page in a sandboxed frame has no storage
  }
}

function wireCopy(button) {
  const label = button.textContent;
  const source = button.closest(".copyable").querySelector("pre");
  button.addEventListener("click", async () => {
    button.textContent = (await copy(source)) ? "✓ Copied" : "Selected: now copy it";
    setTimeout(() => (button.textContent = label), 2000);
  });
}

async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.textContent);
    return true;
  } catch {
    // A page that a bug tracker serves in a frame, or over plain HTTP, has no clipboard.
    getSelection().selectAllChildren(source);
    return document.execCommand("copy");
  }
}
