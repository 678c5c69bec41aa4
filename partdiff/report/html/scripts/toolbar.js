// The buttons and the search box above the graphs, and the findings' buttons.

class Toolbar {
  constructor(explorer) {
    this.explorer = explorer;
    this.element = explorer.root.querySelector(".toolbar");
    this.search = this.element.querySelector("input[type=search]");
    this.together = this.element.querySelector(".together");
    this.matches = [];
    this.actions = {
      previous: () => explorer.step(-1),
      next: () => explorer.step(1),
      "zoom-in": () => explorer.zoomBy(1.25),
      "zoom-out": () => explorer.zoomBy(0.8),
      fit: () => explorer.fit(),
      expand: () => explorer.setAllOpen(true),
      collapse: () => explorer.setAllOpen(false),
    };
    for (const [name, act] of Object.entries(this.actions)) this.button(name).addEventListener("click", act);
    this.search.addEventListener("input", () => this.find());
    explorer.view.addEventListener("click", (event) => this.pickFinding(event.target));

    const marks = this.element.querySelector(".marks");
    marks.hidden = !explorer.marked.length;
    marks.firstElementChild.textContent = explorer.sign;
    if (!explorer.model.differences) marks.lastElementChild.textContent = "in a finding";
  }

  button(action) {
    return this.element.querySelector(`[data-action=${action}]`);
  }

  // A click anywhere on a finding's card counts, unless it ends the selecting of some text.
  pickFinding(target) {
    const card = getSelection().isCollapsed ? target.closest(".finding") : null;
    const button = target.closest(".locate") ?? card?.querySelector(".locate");
    if (button) this.explorer.selectFinding(this.explorer.model.findings[button.dataset.finding]);
  }

  find() {
    this.matches = findNodes(this.explorer.model, this.search.value);
    this.explorer.paint("match", this.matches);
    // Typing should not open a fold at every letter, so a hidden match waits for Enter.
    const first = this.matches[0];
    this.explorer.select(first && (!first.fold || first.fold.open) ? first : null);
  }

  nextMatch(direction) {
    const at = this.matches.indexOf(this.explorer.node);
    const next = at < 0 ? Math.min(direction, 0) : (at + direction) % this.matches.length;
    if (this.matches.length) this.explorer.select(this.matches.at(next));
  }

  refresh() {
    const { node, finding, folds, stops, model } = this.explorer;
    const [total, at] = [this.matches.length, this.matches.indexOf(node) + 1];
    const counted = `${at ? `${at} of ` : ""}${total || "No"} ${total === 1 ? "match" : "matches"}`;
    this.element.querySelector(".matches").textContent = this.search.value.trim() ? counted : "";

    const noun = finding ? "in finding" : model.differences ? "difference" : "marked";
    this.button("next").textContent = `↓ Next ${noun}`;
    this.button("next").disabled = this.button("previous").disabled = !stops.length;
    this.button("expand").parentElement.hidden = !folds.length;
  }
}
