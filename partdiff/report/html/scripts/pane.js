// A window on one side's drawing: scrolling, zooming and folds.

class Pane {
  // `on` has the explorer's handlers: select, unfold, scroll and zoom.
  constructor(element, side, boxHeight, sign, on) {
    this.element = element;
    this.side = side;
    this.scale = 1;
    this.viewport = element.querySelector(".viewport");
    this.sheet = element.querySelector(".sheet");
    this.canvas = this.sheet.querySelector("svg");
    this.drawing = new Drawing(this.canvas, side, boxHeight, sign);
    this.strip = new Strip(element.querySelector(".track"), side.order, on.select);
    this.bars = side.folds.map((fold) => {
      const bar = html("button", { type: "button", class: "fold" }, html("span", {}, fold.text));
      bar.addEventListener("click", () => on.unfold(this, fold));
      return this.sheet.appendChild(bar);
    });
    Object.assign(element.querySelector(".notice"), { textContent: side.notice, hidden: !side.notice });
    wirePointer(this, on);
    this.viewport.addEventListener("scroll", () => {
      this.catchUp();
      if (this.viewport.scrollTop !== this.placedAt) on.scroll(this);
      this.placedAt = this.viewport.scrollTop;
    });
    new ResizeObserver(() => this.catchUp()).observe(this.viewport);
  }

  // Offsets are pixels from the viewport's top left corner; points are in the layout.
  get middle() {
    return [this.viewport.clientWidth / 2, this.viewport.clientHeight / 2];
  }

  get inset() {
    return Math.max(0, (this.viewport.clientWidth - this.side.width * this.scale) / 2);
  }

  pointAt([left, top]) {
    const x = (this.viewport.scrollLeft + left - this.inset) / this.scale;
    return [x, this.drawing.unfolded((this.viewport.scrollTop + top) / this.scale)];
  }

  offsetOf({ x, y }) {
    const { scrollLeft, scrollTop } = this.viewport;
    return [x * this.scale + this.inset - scrollLeft, this.drawing.folded(y) * this.scale - scrollTop];
  }

  shows(node) {
    return this.offsetOf(node).every((offset, axis) => offset >= 0 && offset <= 2 * this.middle[axis]);
  }

  nearestTo(y) {
    const distance = (node) => Math.abs(node.y - y);
    const shown = this.side.order.filter((node) => !node.fold || node.fold.open);
    return shown.reduce((a, b) => (distance(b) < distance(a) ? b : a), shown[0]);
  }

  bring([x, y], [left, top]) {
    this.viewport.scrollTo(x * this.scale + this.inset - left, this.drawing.folded(y) * this.scale - top);
    this.placedAt = this.viewport.scrollTop; // so that only the reader's scrolling moves the other side
    this.catchUp();
  }

  // Scrolls to a node, unless it is well in view. `level` is the height at which to put it.
  reveal(node, level) {
    const [left, top] = this.offsetOf(node);
    const [centre, middle] = this.middle;
    const fitsAcross = Math.abs(left - centre) + (node.width * this.scale) / 2 < centre;
    const fitsDown = Math.abs(top - middle) < middle - 30;
    this.bring([node.x, node.y], [fitsAcross ? left : centre, level ?? (fitsDown ? top : middle)]);
  }

  // Moves to a height of the layout, and sideways if the graph has wandered out of view.
  follow(y, level) {
    const nearest = this.nearestTo(y);
    if (nearest) this.reveal({ ...nearest, y }, level);
  }

  // Redraws after `change`, with the point at `offset` held still.
  redraw(change, offset = this.middle) {
    const point = this.pointAt(offset);
    change();
    const { width, folds } = this.side;
    const { height } = this.drawing;
    const size = { width: width * this.scale, height: height * this.scale };
    fill(this.canvas, { viewBox: `0 0 ${width} ${height}`, ...size });
    folds.forEach((fold, number) => {
      const bar = this.bars[number];
      bar.hidden = Boolean(fold.open);
      bar.style.top = `${this.drawing.folded(fold.top) * this.scale}px`;
      bar.style.height = `${FOLD_HEIGHT * this.scale}px`;
    });
    this.bring(point, offset);
  }

  zoom(scale, offset) {
    this.redraw(() => (this.scale = scale), offset);
  }

  setOpen(folds, open, offset) {
    const changing = folds.filter((fold) => fold && Boolean(fold.open) !== open);
    if (!changing.length) return;
    this.redraw(() => {
      for (const fold of changing) fold.open = open;
      this.drawing.applyFolds();
    }, offset);
  }

  catchUp() {
    const { scrollTop, clientHeight } = this.viewport;
    const [top, bottom] = [scrollTop / this.scale, (scrollTop + clientHeight) / this.scale];
    this.drawing.cover(top, bottom);
    this.strip.frame(this.drawing.unfolded(top), this.drawing.unfolded(bottom));
  }
}
