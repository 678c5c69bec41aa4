// The keyboard. Each handler says whether it took the key.

const SHORTCUTS = {
  n: "next",
  p: "previous",
  "+": "zoom-in",
  "=": "zoom-in",
  "-": "zoom-out",
  0: "fit",
  e: "expand",
  c: "collapse",
};
const PANS = { ArrowUp: [0, -80], ArrowDown: [0, 80], ArrowLeft: [-80, 0], ArrowRight: [80, 0] };

function handleKey(explorer, event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return false;
  const { toolbar } = explorer;
  if (event.target === toolbar.search) return searchKey(explorer, event);
  const side = explorer.panes.findIndex((pane) => pane.viewport === event.target);
  if (side >= 0 && event.shiftKey && PANS[event.key]) {
    event.target.scrollBy(...PANS[event.key]);
    return true;
  }
  if (side >= 0 && graphKey(explorer, side, event.key)) return true;
  if (event.key === "Escape") {
    explorer.selectFinding(null);
    return true;
  }
  if (event.key === "/") toolbar.search.select();
  else if (Object.hasOwn(SHORTCUTS, event.key)) toolbar.actions[SHORTCUTS[event.key]]();
  else return false;
  explorer.bringOnScreen();
  if (event.key === "/") toolbar.search.focus();
  else if (explorer.node) explorer.focus(explorer.node.side);
  return true;
}

function searchKey(explorer, event) {
  if (event.key === "Enter") explorer.toolbar.nextMatch(event.shiftKey ? -1 : 1);
  else if (event.key === "Escape") explorer.toolbar.leaveSearch();
  else if (event.key === "ArrowDown") explorer.focus(explorer.node?.side ?? 0);
  else return false;
  return true;
}

function graphKey(explorer, side, key) {
  const { order } = explorer.model.sides[side];
  const here = nodeOn({ ...explorer, node: explorer.node ?? explorer.nodeInView(side) }, side);
  const row = here?.row ?? -1;
  const target = { ArrowDown: row + 1, ArrowUp: row - 1, Home: 0, End: order.length - 1 }[key];
  const across = { ArrowLeft: 0, ArrowRight: 1 }[key];
  if (target !== undefined) {
    explorer.select(order[clamp(target, 0, order.length - 1)]);
  } else if (across !== undefined && explorer.panes.length > 1) {
    explorer.focus(across);
    explorer.select(nodeOn(explorer, across));
  } else {
    return false;
  }
  explorer.bringOnScreen();
  return true;
}

// The selection as one side has it: the node, its partner, or what stands at that depth.
function nodeOn({ node, model }, side) {
  if (!node || node.side === side) return node;
  const y = interpolate(model.sides[node.side].heights, node.y);
  const { order } = model.sides[side];
  return node.partner ?? order.find((each) => each.y >= y) ?? order.at(-1);
}
