// One side's graph as SVG. A closed fold squeezes its band of the layout to the height of a bar.

const FOLD_HEIGHT = 44;
const FRAME_MARGIN = 30;
// Of a graph with more nodes than this, only the part near the viewport is in the document.
const MOST_DRAWN_WHOLE = 1500;

class Drawing {
  constructor(canvas, side, boxHeight, sign) {
    Object.assign(this, { canvas, side, boxHeight, sign });
    this.painted = new Map();
    this.boxes = new Map();
    this.arrows = new Map();
    this.applyFolds();
  }

  // From a height in the layout to a height in the drawing, and back.
  folded(y) {
    return interpolate(this.squeeze, y);
  }

  unfolded(y) {
    return interpolate(this.stretch, y);
  }

  applyFolds() {
    this.closed = this.side.folds.filter((fold) => !fold.open);
    let saved = 0;
    this.squeeze = this.closed.flatMap(({ top, bottom }) => {
      const start = top - saved;
      saved += bottom - top - FOLD_HEIGHT;
      return [[top, start], [bottom, start + FOLD_HEIGHT]];
    });
    this.stretch = this.squeeze.map(([from, to]) => [to, from]);
    this.height = this.side.height - saved;
    this.drawn = null;
  }

  // Makes sure that all between two heights of the drawing is drawn.
  cover(top, bottom) {
    if (this.drawn && this.drawn[0] <= top && bottom <= this.drawn[1]) return;
    const spare = this.side.nodes.length > MOST_DRAWN_WHOLE ? 2 * (bottom - top) : Infinity;
    this.drawn = [top - spare, bottom + spare];
    this.draw(this.unfolded(top - spare - FOLD_HEIGHT), this.unfolded(bottom + spare + FOLD_HEIGHT));
  }

  draw(first, last) {
    const { nodes, arrows, frames } = this.side;
    const foldOver = (from, to, slack = 0) =>
      this.closed.find((fold) => fold.top - slack < from && to < fold.bottom + slack);
    const shows = (from, to, slack) => from < last && to > first && !foldOver(from, to, slack);
    const place = ([x, y]) => [x, this.folded(y)];

    const box = (node) => [node, boxShape(node, this.folded(node.y), this.boxHeight, this.sign)];
    const arrow = (each) => [each, arrowShape(each.curve.map(place), each.caption.length > 0)];
    const frame = ({ title, corners: [start, end] }) => {
      // A region that begins inside a fold is named where it comes out.
      const titleTop = foldOver(start[1], start[1])?.bottom ?? start[1];
      return frameShape(title, place(start), place(end), this.folded(titleTop));
    };
    this.boxes = new Map(nodes.filter(({ y }) => shows(y, y)).map(box));
    this.arrows = new Map(arrows.filter(({ curve }) => shows(curve[0][1], curve.at(-1)[1])).map(arrow));
    const captioned = arrows.filter(({ at }) => at && shows(at[1], at[1]));
    this.canvas.replaceChildren();
    fill(this.canvas, {}, [
      frames.filter(({ corners: [start, end] }) => shows(start[1], end[1], FRAME_MARGIN)).map(frame),
      [...this.arrows.values()],
      captioned.map(({ caption, at }) => captionShape(caption, ...place(at))),
      [...this.boxes.values()],
    ]);
    for (const [name, chosen] of this.painted) this.paint(name, chosen);
  }

  // Gives the class `name` to these nodes and to no others.
  paint(name, nodes) {
    this.painted.set(name, nodes);
    const chosen = new Set(nodes.map((node) => node.id));
    for (const [node, shape] of this.boxes) shape.classList.toggle(name, chosen.has(node.id));
    if (name !== "selected") return;
    for (const [{ ends }, shape] of this.arrows) {
      shape.classList.toggle(name, ends.some((end) => chosen.has(end)));
    }
  }
}
