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

// The best matches first: a whole name, whole scopes of a name, and any part of one. A joined
// TFLite name holds other layers' names too, so its parts count only if nothing else matches.
function findNodes(model, query) {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return [];
  const some = (texts, test) => texts.some((text) => test(text.toLowerCase()));
  const own = (node) => [node.op, node.source, ...node.names];
  const tests = [
    (node) => some([...node.aliases, ...own(node), ...node.joined], (text) => text === wanted),
    (node) => some(own(node), (text) => `/${text}/`.includes(`/${wanted}/`)),
    (node) => some(own(node), (text) => text.includes(wanted)),
    (node) => some(node.joined, (text) => text.includes(wanted)),
  ];
  const ranks = tests.map(() => []);
  for (const node of model.sides.flatMap((side) => side.nodes)) {
    ranks[tests.findIndex((test) => test(node))]?.push(node);
  }
  const inJoined = ranks.pop();
  return (ranks.flat().length ? ranks : [inJoined]).flatMap((nodes) => inReadingOrder(model, nodes));
}
