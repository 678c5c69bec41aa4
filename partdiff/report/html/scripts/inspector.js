// What the panel beside the graphs says of a finding, and of a node with its partner.

function describeFinding(finding) {
  const kind = finding.role.split(" ")[0];
  return [
    html("button", { type: "button", class: "leave", "aria-label": "Leave this finding" }, "✕"),
    html("h3", {}, html("span", { class: `badge ${kind}` }, finding.role), " ", html("code", {}, finding.code)),
    html("p", {}, prose(finding.message)),
  ];
}

function describeNode(model, node, shownFinding) {
  const nodes = withPartners([node]).sort((a, b) => a.side - b.side);
  const other = model.sides[1 - node.side];
  const isLone = other && !node.partner && node.place !== "output" && node.op !== "pass-through";
  const others = model.findings.filter((finding) => finding !== shownFinding);
  return [
    ...nodes.map((each) => nodeSummary(model, each, others)),
    isLone ? html("p", { class: "lone quiet" }, `No operator of ${other.label} is matched with it.`) : "",
    attributeTable(model, nodes),
  ];
}

function nodeSummary(model, node, findings) {
  const reason = ({ text, source, code }) =>
    html(
      "li",
      {},
      prose(text),
      source && html("p", { class: "quiet" }, source),
      code.length && html("pre", {}, code.join("\n")),
    );
  const link = (finding) => {
    const attributes = { type: "button", class: "locate", "data-finding": model.findings.indexOf(finding) };
    return html("button", attributes, finding.code || finding.role);
  };
  const links = findings.filter((finding) => finding.nodes.includes(node)).map(link);
  return html(
    "section",
    { class: `about ${node.place}` },
    html("p", { class: "quiet" }, model.sides[node.side].label),
    html("h3", {}, html("code", {}, node.op)),
    node.names.length && html("p", { class: "names" }, node.names.join("\n")),
    node.joined.length &&
      html(
        "details",
        { class: "quiet" },
        html("summary", {}, "Its whole name in the file"),
        html("p", { class: "joined" }, node.joined.join("\n")),
      ),
    node.history && html("p", { class: "quiet" }, node.history),
    html("p", { class: "where" }, node.where),
    node.reasons.length && html("ul", {}, node.reasons.map(reason)),
    links.length && html("p", { class: "links" }, links),
  );
}

function attributeTable(model, nodes) {
  const values = nodes.map((node) => new Map(node.attributes));
  const names = new Set(values.flatMap((each) => [...each.keys()]));
  const changed = new Set(nodes.length > 1 ? model.changes[nodes[0].id] : []);
  const breakable = (text) => text.split(/(?=\[|\.\D)|(?<=[_/])/).flatMap((part) => [part, html("wbr", {})]);
  const row = (name) =>
    html(
      "tr",
      changed.has(name) ? { class: "changed" } : {},
      html("th", { scope: "row" }, breakable(name)),
      values.map((each) => html("td", {}, each.has(name) ? breakable(each.get(name)) : "(absent)")),
    );
  const heading = (node) => html("th", { scope: "col" }, breakable(model.sides[node.side].label));
  const ordered = [...names].sort((a, b) => changed.has(b) - changed.has(a));
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, html("td", {}), nodes.map(heading))),
    html("tbody", {}, ordered.map(row)),
  );
}
