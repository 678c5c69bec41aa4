// One side's graph as SVG. A closed fold squeezes its band of the layout to the height of a bar.

const FOLD_HEIGHT = 44;
const FRAME_MARGIN = 30;

class Drawing {
  constructor(canvas, side, boxHeight, sign) {
    this.side = side;
    this.boxHeight = boxHeight;
    this.frames = side.frames.map(({ title }) =>
      svg("g", { class: "frame" }, svg("rect", { rx: 8 }), svg("text", {}, title)),
    );
    this.arrows = side.arrows.map(({ caption }) =>
      svg("g", { class: caption.length ? "arrow boundary" : "arrow" }, svg("path", {}), svg("path", {})),
    );
    this.captions = side.arrows.map(({ caption, at }) => at && this.caption(caption));
    this.boxes = side.nodes.map((node) => this.box(node, sign));
    fill(canvas, {}, [this.frames, this.arrows, this.captions, this.boxes]);
    this.arrange();
  }

  caption(lines) {
    const line = (text, row) => svg("text", { y: 12 * row - 2 }, text);
    return svg("g", { class: "caption" }, lines.map(line));
  }

  box(node, sign) {
    const [left, top] = [-node.width / 2, -this.boxHeight / 2];
    const corner = { host: 0, input: -top, output: -top }[node.place] ?? 6;
    const baseline = node.name ? -2 : 4;
    const isEnd = node.place === "input" || node.place === "output";
    const x = left + (isEnd ? 12 : 9);
    return svg(
      "g",
      { class: `node ${node.place}${node.marked ? " marked" : ""}`, "data-node": node.id },
      svg("title", {}, node.names.join("\n") || node.op),
      svg("rect", { x: left, y: top, width: node.width, height: this.boxHeight, rx: corner }),
      svg("text", { class: "op", x, y: baseline }, node.title),
      svg("text", { class: "name", x, y: 11 }, node.name),
      node.place === "host" && svg("text", { class: "tag", x: -left - 6, y: baseline }, "host"),
      node.marked && svg("circle", { cx: left - 1, cy: top + 2, r: 7 }),
      node.marked && svg("text", { class: "sign", x: left - 1, y: top + 6 }, sign),
    );
  }

  // From a height in the layout to a height in the drawing, and back.
  folded(y) {
    return interpolate(this.squeeze, y);
  }

  unfolded(y) {
    return interpolate(this.stretch, y);
  }

  arrange() {
    const { nodes, arrows, frames, folds } = this.side;
    const closed = folds.filter((fold) => !fold.open);
    let saved = 0;
    this.squeeze = closed.flatMap(({ top, bottom }) => {
      const start = top - saved;
      saved += bottom - top - FOLD_HEIGHT;
      return [[top, start], [bottom, start + FOLD_HEIGHT]];
    });
    this.stretch = this.squeeze.map(([from, to]) => [to, from]);
    this.height = this.side.height - saved;

    const foldOver = (from, to, slack) => closed.find((f) => f.top - slack < from && to < f.bottom + slack);
    const put = (element, [x, y], hidden) => {
      element.classList.toggle("folded", hidden);
      if (!hidden) element.setAttribute("transform", `translate(${x} ${this.folded(y)})`);
    };
    const isFolded = (node) => Boolean(node.fold && !node.fold.open);
    for (const node of nodes) put(this.boxes[node.id], [node.x, node.y], isFolded(node));
    arrows.forEach(({ curve, at }, number) => {
      const hidden = Boolean(foldOver(curve[0][1], curve.at(-1)[1], 0));
      this.arrows[number].classList.toggle("folded", hidden);
      if (!hidden) this.route(this.arrows[number], curve.map(([x, y]) => [x, this.folded(y)]));
      if (at) put(this.captions[number], at, Boolean(foldOver(at[1], at[1], 0)));
    });
    frames.forEach(({ corners: [[left, top], [right, bottom]] }, number) => {
      const [rect, title] = this.frames[number].children;
      put(this.frames[number], [left, top], Boolean(foldOver(top, bottom, FRAME_MARGIN)));
      fill(rect, { width: right - left, height: this.folded(bottom) - this.folded(top) });
      // A region that begins inside a fold is named where it comes out.
      const titleTop = foldOver(top, top, 0)?.bottom ?? top;
      fill(title, { x: 7, y: 14 + this.folded(titleTop) - this.folded(top) });
    });
  }

  route(arrow, points) {
    const [line, head] = arrow.children;
    const [x, y] = points.at(-1);
    const [fromX, fromY] = points.findLast((p) => Math.hypot(p[0] - x, p[1] - y) > 3) ?? [x, y - 1];
    const angle = Math.round((Math.atan2(y - fromY, x - fromX) * 180) / Math.PI);
    fill(line, { d: `M${points[0]}C${points.slice(1).join(" ")}` });
    fill(head, { d: "M0 0l-7 -3.5v7z", transform: `translate(${x} ${y}) rotate(${angle})` });
  }

  // Gives the class `name` to these nodes and to no others.
  paint(name, nodes) {
    const chosen = new Set(nodes.map((node) => node.id));
    this.boxes.forEach((box, id) => box.classList.toggle(name, chosen.has(id)));
    if (name !== "selected") return;
    this.side.arrows.forEach(({ ends }, number) =>
      this.arrows[number].classList.toggle(name, ends.some((end) => chosen.has(end))),
    );
  }
}
