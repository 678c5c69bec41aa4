// The SVG of one operator, arrow, caption or region. Heights are those of the drawing.

function boxShape(node, y, height, sign) {
  const [left, top] = [-node.width / 2, -height / 2];
  const corner = { host: 0, input: -top, output: -top }[node.place] ?? 6;
  const baseline = node.name ? -2 : 4;
  const x = left + (node.place === "input" || node.place === "output" ? 12 : 9);
  const classes = `node ${node.place}${node.marked ? " marked" : ""}`;
  return svg(
    "g",
    { class: classes, "data-node": node.id, transform: `translate(${node.x} ${y})` },
    svg("title", {}, node.names.join("\n") || node.op),
    svg("rect", { x: left, y: top, width: node.width, height, rx: corner }),
    svg("text", { class: "op", x, y: baseline }, node.title),
    svg("text", { class: "name", x, y: 11 }, node.name),
    node.place === "host" && svg("text", { class: "tag", x: -left - 6, y: baseline }, "host"),
    node.marked && svg("circle", { cx: left - 1, cy: top + 2, r: 7 }),
    node.marked && svg("text", { class: "sign", x: left - 1, y: top + 6 }, sign),
  );
}

function arrowShape(points, isBoundary) {
  const [x, y] = points.at(-1);
  const [fromX, fromY] = points.findLast((p) => Math.hypot(p[0] - x, p[1] - y) > 3) ?? [x, y - 1];
  const angle = Math.round((Math.atan2(y - fromY, x - fromX) * 180) / Math.PI);
  return svg(
    "g",
    { class: isBoundary ? "arrow boundary" : "arrow" },
    svg("path", { d: `M${points[0]}C${points.slice(1).join(" ")}` }),
    svg("path", { d: "M0 0l-7 -3.5v7z", transform: `translate(${x} ${y}) rotate(${angle})` }),
  );
}

function captionShape(lines, x, y) {
  const line = (text, row) => svg("text", { x, y: y + 12 * row - 2 }, text);
  return svg("g", { class: "caption" }, lines.map(line));
}

function frameShape(title, [left, top], [right, bottom], titleTop) {
  return svg(
    "g",
    { class: "frame" },
    svg("rect", { x: left, y: top, width: right - left, height: bottom - top, rx: 8 }),
    svg("text", { x: left + 7, y: titleTop + 14 }, title),
  );
}
