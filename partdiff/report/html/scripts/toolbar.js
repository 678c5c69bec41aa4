// The buttons and the search box above the graphs, and the links into them.

class Toolbar {
  constructor(explorer) {
    this.explorer = explorer;
    this.element = explorer.root.querySelector(".toolbar");
    this.search = this.element.querySelector("input[type=search]");
    this.together = this.element.querySelector(".together");
    this.matches = [];
    this.openedByTyping = [];
    this.backToStart = null;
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
    this.search.addEventListener("blur", () => this.keepMatch());
    document.addEventListener("click", (event) => this.click(event));

    const marks = this.element.querySelector(".marks");
    marks.hidden = !explorer.marked.length;
    marks.firstElementChild.textContent = explorer.model.sign;
    if (!explorer.model.differences) marks.lastElementChild.textContent = "in a finding";
  }

  button(action) {
    return this.element.querySelector(`[data-action=${action}]`);
  }

  // A click anywhere on a finding's card counts, unless it ends the selecting of some text.
  click({ target }) {
    const { explorer } = this;
    if (!getSelection().isCollapsed && !target.closest("button, .sheet")) return;
    const within = (selector) => (explorer.view.contains(target) ? target.closest(selector) : null);
    const card = within("summary") ? null : within(".finding"); // a summary opens its details
    const button = within(".locate") ?? card?.querySelector(".locate");
    const row = within("[data-region]");
    // A node that was clicked may have been drawn anew since, and has then left the page.
    const isElsewhere = target.isConnected && !target.closest(".toolbar, .inspector, .node, .track, button");
    if (row) explorer.selectRegion(Number(row.dataset.side), Number(row.dataset.region));
    else if (button) explorer.selectFinding(explorer.model.findings[button.dataset.finding]);
    else if (explorer.finding && (isElsewhere || within(".leave"))) explorer.leaveFinding();
  }

  find() {
    const { explorer } = this;
    this.backToStart ??= explorer.rememberPlace();
    this.matches = findNodes(explorer.model, this.search.value);
    explorer.paint("match", this.matches);
    // A fold that only an earlier letter led into closes again.
    for (const [pane, fold] of this.openedByTyping.splice(0)) pane.setOpen([fold], false);
    // The first letters of a name that is not there may have matched something far away.
    if (!this.matches.length) return this.backToStart();
    const hidden = withPartners([this.matches[0]]).filter((node) => node.fold && !node.fold.open);
    this.openedByTyping = hidden.map((node) => [explorer.panes[node.side], node.fold]);
    explorer.select(this.matches[0]);
    explorer.bringOnScreen();
  }

  // The reader has gone to the match, so a later search starts from there.
  keepMatch() {
    this.openedByTyping = [];
    this.backToStart = null;
  }

  // The selection stays, so that the keys go on from the match.
  leaveSearch() {
    this.search.value = "";
    this.keepMatch();
    this.find();
    this.explorer.focus(this.explorer.node?.side ?? 0);
  }

  nextMatch(direction) {
    const at = this.matches.indexOf(this.explorer.node);
    const next = at < 0 ? Math.min(direction, 0) : (at + direction) % this.matches.length;
    if (this.matches.length) this.explorer.select(this.matches.at(next));
    this.keepMatch();
    this.explorer.bringOnScreen();
  }

  refresh() {
    const { node, finding, folds, stops, model } = this.explorer;
    const [total, at] = [this.matches.length, this.matches.indexOf(node) + 1];
    const counted = `${at ? `${at} of ` : ""}${total || "No"} ${total === 1 ? "match" : "matches"}`;
    this.element.querySelector(".matches").textContent = this.search.value.trim() ? counted : "";

    const stop = stops.indexOf(node) + 1 || stops.indexOf(node?.partner) + 1;
    const position = stop ? `${stop} of ${stops.length}` : `${stops.length} in all`;
    this.element.querySelector(".position").textContent = stops.length ? position : "";

    const noun = finding ? "in finding" : model.differences ? "difference" : "marked";
    this.button("next").textContent = `↓ Next ${noun}`;
    this.button("next").disabled = this.button("previous").disabled = !stops.length;
    this.button("expand").parentElement.hidden = !folds.length;
  }
}
