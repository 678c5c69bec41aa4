// The page's data, with its numbers turned into references.

function readModel(script) {
  const model = JSON.parse(script.textContent);
  model.sides.forEach((side, index) => {
    const other = model.sides[1 - index];
    side.nodes.forEach((node, id) => {
      Object.assign(node, { id, side: index, partner: other?.nodes[node.partner] });
    });
    side.order = [...side.nodes].sort((a, b) => a.y - b.y || a.x - b.x);
    side.order.forEach((node, row) => (node.row = row));
    for (const id of side.marked) side.nodes[id].marked = true;
    for (const fold of side.folds) for (const id of fold.boxes) side.nodes[id].fold = fold;
  });
  for (const side of model.sides) side.heights = correspondingHeights(side);
  for (const finding of model.findings) {
    finding.nodes = finding.nodes.map((id) => model.sides[finding.side].nodes[id]);
  }
  model.sign = model.differences ? "≠" : "!";
  return model;
}

// Pairs of heights, here and on the other side, that never run backwards. Parallel branches
// can be drawn in either order, so each side's heights are sorted by themselves.
function correspondingHeights(side) {
  const matched = side.order.filter((node) => node.partner);
  const theirs = matched.map((node) => node.partner.y).sort((a, b) => a - b);
  return matched.map((node, i) => [node.y, theirs[i]]);
}

function withPartners(nodes) {
  return [...new Set(nodes.flatMap((node) => (node.partner ? [node, node.partner] : [node])))];
}

// How far down the network a node is, in a measure that both sides share.
function depthOf(model, node) {
  return node.side === 0 ? node.y : interpolate(model.sides[1].heights, node.y);
}

// The nodes from the input to the output, whichever side they are on.
function inReadingOrder(model, nodes) {
  const depths = new Map(nodes.map((node) => [node, depthOf(model, node)]));
  return [...nodes].sort((a, b) => depths.get(a) - depths.get(b) || a.side - b.side || a.row - b.row);
}

function findNodes(model, query) {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return [];
  const texts = (node) => [node.op, ...node.names].map((text) => text.toLowerCase());
  const all = model.sides.flatMap((side) => side.nodes);
  const isExact = (node) => [...node.aliases, ...texts(node)].some((text) => text.toLowerCase() === wanted);
  const matches = (node) => isExact(node) || texts(node).some((text) => text.includes(wanted));
  const found = inReadingOrder(model, all.filter(matches));
  return [...found.filter(isExact), ...found.filter((node) => !isExact(node))];
}
