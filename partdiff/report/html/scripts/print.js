// On paper nothing scrolls or opens, so each graph is drawn whole and all text is unfolded.

const PAPER_SCALE = 0.65;
const SLICE_HEIGHT = 200;

function wirePrint() {
  const undo = [];
  addEventListener("beforeprint", () => {
    for (const details of document.querySelectorAll("details:not([open])")) {
      details.open = true;
      undo.push(() => (details.open = false));
    }
    for (const explorer of document.querySelectorAll(".explorer")) {
      const model = readModel(explorer.querySelector("script"));
      explorer.querySelectorAll(".pane").forEach((pane, side) => {
        const paper = pane.appendChild(html("div", { class: "paper" }, slices(model, model.sides[side])));
        undo.push(() => paper.remove());
      });
    }
  });
  addEventListener("afterprint", () => undo.splice(0).forEach((step) => step()));
}

// Bands of the graph that end under a row of operators, so that no page break cuts one.
function slices(model, side) {
  const cuts = [0];
  for (const { y } of side.order) {
    const under = y + model.boxHeight / 2 + 3;
    if (under - cuts.at(-1) > SLICE_HEIGHT) cuts.push(under);
  }
  return [...cuts.slice(1), side.height].map((bottom, number) => {
    const [top, { width }] = [cuts[number], side];
    const canvas = svg("svg", { viewBox: `0 ${top} ${width} ${bottom - top}`, width: width * PAPER_SCALE });
    new Drawing(canvas, { ...side, folds: [] }, model.boxHeight, model.sign).draw(top - 14, bottom + 14);
    return canvas;
  });
}
