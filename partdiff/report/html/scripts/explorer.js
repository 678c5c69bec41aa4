// Keeps a report's panes, its selection and its inspector in step.

const SCALES = { least: 0.05, readable: 0.75, most: 2.5 };

class Explorer {
  constructor(view) {
    this.view = view;
    this.root = view.querySelector(".explorer");
    this.model = readModel(this.root.querySelector("script"));
    this.node = this.finding = this.lastSelected = null;
    const on = {
      select: (node) => this.select(node),
      unfold: (pane, fold) => this.unfold(pane, fold),
      scroll: (pane) => this.scrollOther(pane),
      zoom: (factor, offset) => this.zoomBy(factor, offset),
    };
    this.panes = [...this.root.querySelectorAll(".pane")].map(
      (element, i) => new Pane(element, this.model.sides[i], this.model.boxHeight, this.model.sign, on),
    );
    const marked = this.model.sides.flatMap((side) => side.nodes.filter((node) => node.marked));
    this.marked = inReadingOrder(this.model, marked);
    this.toolbar = new Toolbar(this);
    this.fit(SCALES.readable);
    for (const pane of this.panes) pane.follow(0, 0);
    this.selectFirstCause();
  }

  // Puts it high enough in its pane to be on the first screen, if the summary leaves room.
  selectFirstCause() {
    const cause = this.model.findings.find(({ role, nodes }) => role === "root cause" && nodes.length);
    const first = cause ? inReadingOrder(this.model, cause.nodes)[0] : this.marked[0];
    if (first) {
      const pane = this.panes[first.side];
      const room = innerHeight - pane.viewport.getBoundingClientRect().top;
      pane.reveal(first, clamp(room - 60, 100, pane.middle[1]));
    }
    this.select(first);
  }

  get folds() {
    return this.model.sides.flatMap((side) => side.folds);
  }

  // The nodes that "next" and "previous" step through.
  get stops() {
    return this.finding ? inReadingOrder(this.model, this.finding.nodes) : this.marked;
  }

  select(node) {
    this.node = node;
    this.lastSelected = node ?? this.lastSelected;
    if (this.finding && !withPartners(this.finding.nodes).includes(node)) this.finding = null;
    if (node) this.reveal(node);
    this.refresh();
  }

  selectFinding(finding) {
    this.finding = finding;
    if (finding) this.open(withPartners(finding.nodes));
    this.select(finding ? this.stops[0] : null);
    if (!finding) return;
    this.bringOnScreen();
    this.focus(finding.side);
  }

  leaveFinding() {
    this.finding = null;
    this.refresh();
  }

  selectRegion(side, region) {
    this.select(this.model.sides[side].order.find((node) => node.region === region));
    this.bringOnScreen();
    this.focus(side);
  }

  // Scrolls the page itself. On a small screen the panes stand one under the other.
  bringOnScreen() {
    const pane = this.panes[this.node?.side];
    const box = pane?.shows(this.node) ? pane.drawing.boxes.get(this.node) : null;
    for (const part of [this.root, pane?.element, box]) part?.scrollIntoView({ block: "nearest" });
  }

  // Where the reader is when nothing is selected: at the last selection, unless they scrolled away.
  nodeInView(side = this.lastSelected?.side ?? 0) {
    const last = this.lastSelected;
    if (last && this.panes[last.side].shows(last)) return last;
    const pane = this.panes[side];
    return pane.nearestTo(pane.pointAt(pane.middle)[1]);
  }

  // Gives a function that brings back the selection and the view as they are now.
  rememberPlace() {
    const { node, finding, lastSelected } = this;
    const corners = this.panes.map((pane) => pane.pointAt([0, 0]));
    return () => {
      Object.assign(this, { node, finding, lastSelected });
      this.panes.forEach((pane, side) => pane.bring(corners[side], [0, 0]));
      this.refresh();
    };
  }

  step(direction) {
    const { stops, model } = this;
    if (!stops.length) return;
    const node = this.node ?? this.nodeInView();
    const ahead = direction > 0 ? stops : [...stops].reverse();
    const isAhead = (stop) => direction * (depthOf(model, stop) - depthOf(model, node)) >= 0;
    const at = ahead.indexOf(node);
    this.select((at >= 0 ? ahead[at + 1] : node && ahead.find(isAhead)) ?? ahead[0]);
  }

  focus(side) {
    this.panes[side].viewport.focus({ preventScroll: true });
  }

  // Brings a node into view, and its partner, or the place where one would be, level with it.
  reveal(node) {
    this.open(withPartners([node]));
    this.align(node);
  }

  align(node, wanted) {
    const [pane, other] = [this.panes[node.side], this.panes[1 - node.side]];
    pane.reveal(node, wanted);
    const level = pane.offsetOf(node)[1];
    if (node.partner) other.reveal(node.partner, level);
    else other?.follow(interpolate(pane.side.heights, node.y), level);
  }

  // If the selection is in view before `change`, it is at the same height afterwards.
  keepingPlace(change) {
    const { node } = this;
    const pane = this.panes[node?.side];
    // A box at the very edge would stick out of the pane once it is larger.
    const level = pane?.shows(node) ? clamp(pane.offsetOf(node)[1], 50, 2 * pane.middle[1] - 50) : null;
    for (const each of this.panes) change(each);
    if (level === null) return;
    if (this.toolbar.together?.checked) this.align(node, level);
    else pane.reveal(node, level);
  }

  open(nodes) {
    this.panes.forEach((pane, side) => {
      pane.setOpen(nodes.filter((node) => node.side === side).map((node) => node.fold), true);
    });
  }

  unfold(pane, fold) {
    const hidden = withPartners(fold.boxes.map((id) => pane.side.nodes[id]));
    pane.setOpen([fold], true, pane.offsetOf({ x: 0, y: fold.top }));
    this.open(hidden);
    this.scrollOther(pane);
    this.focus(this.panes.indexOf(pane));
    this.refresh();
  }

  setAllOpen(open) {
    // The top edge is held, since the middle of a short, folded graph may be its very end.
    this.keepingPlace((pane) => pane.setOpen(pane.side.folds, open, [pane.middle[0], 0]));
    this.refresh();
  }

  scrollOther(pane) {
    const other = this.panes.find((each) => each !== pane);
    if (!other || !this.toolbar.together.checked) return;
    // The line that is kept level slides from the top to the bottom, so that both ends are reached.
    const { scrollTop, scrollHeight, clientHeight } = pane.viewport;
    const level = (clientHeight * scrollTop) / Math.max(1, scrollHeight - clientHeight);
    other.follow(interpolate(pane.side.heights, pane.pointAt([0, level])[1]), level);
  }

  zoomBy(factor, offset) {
    const scale = clamp(this.panes[0].scale * factor, SCALES.least, SCALES.most);
    if (offset) for (const pane of this.panes) pane.zoom(scale, offset);
    else this.keepingPlace((pane) => pane.zoom(scale));
  }

  fit(least = SCALES.least) {
    const fits = this.panes.map((pane) => (pane.viewport.clientWidth - 16) / (pane.side.width || 1));
    this.keepingPlace((pane) => pane.zoom(clamp(Math.min(...fits), least, 1)));
  }

  paint(name, nodes) {
    this.panes.forEach((pane, side) => pane.drawing.paint(name, nodes.filter((n) => n.side === side)));
  }

  refresh() {
    const { node, finding, model, root } = this;
    const selected = withPartners(node ? [node] : []);
    const lit = withPartners(finding?.nodes ?? []);
    this.paint("selected", selected);
    this.paint("lit", lit);
    const pointed = [...new Set([...lit, ...selected, ...this.toolbar.matches])];
    this.panes.forEach((pane, side) => pane.strip.light(pointed.filter((n) => n.side === side)));
    root.querySelector(".chosen-finding").replaceChildren(...(finding ? describeFinding(finding) : []));
    root.querySelector(".chosen-node").replaceChildren(...(node ? describeNode(model, node, finding) : []));
    root.querySelector(".inspector").scrollTop = 0;
    for (const button of this.view.querySelectorAll(".summary .locate")) {
      button.setAttribute("aria-pressed", model.findings[button.dataset.finding] === finding);
    }
    this.toolbar.refresh();
  }
}
