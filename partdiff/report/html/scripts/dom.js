// Builds elements. Text only ever enters the page as text nodes, never as markup.

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

// A sentence in which backticks mark code.
function prose(text) {
  return text.split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, i) => (i % 2 ? html("code", {}, part) : part));
}

function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

// The value at `x` of the line through `points`, which are sorted. Past its ends the slope is 1.
function interpolate(points, x) {
  if (!points.length) return x;
  let [after, end] = [0, points.length];
  while (after < end) {
    const middle = (after + end) >> 1;
    if (points[middle][0] > x) end = middle;
    else after = middle + 1;
  }
  if (after === 0 || after === points.length) {
    const [endX, endY] = points.at(after ? -1 : 0);
    return endY + x - endX;
  }
  const [[x0, y0], [x1, y1]] = points.slice(after - 1, after + 1);
  return y0 + ((x - x0) * (y1 - y0)) / (x1 - x0);
}
