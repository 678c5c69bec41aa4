// Placement along the whole network: offloaded above, host below, marked nodes beneath.
// What is selected or found is ticked off along the top.

class Strip {
  constructor(track, order, onPick) {
    this.order = order;
    this.window = track.querySelector(".window");
    const canvas = fill(track.querySelector("svg"), { viewBox: `0 0 ${order.length} 30` });
    const placed = (place) => order.filter((node) => node.place === place);
    const path = (name, d) => canvas.appendChild(svg("path", { class: name, d }));
    path("region", this.bars(placed("region"), 0, 11));
    path("host", this.bars(placed("host"), 12, 11));
    path("unplaced", this.bars(placed("unplaced"), 6, 11));
    path("marked", this.bars(order.filter((node) => node.marked), 26, 4));
    path("seam", this.seams(placed("region")));
    this.lit = path("lit", "");
    const pick = (event) => {
      const { left, width } = track.getBoundingClientRect();
      const row = Math.floor(((event.clientX - left) / width) * order.length);
      if (order.length) onPick(order[clamp(row, 0, order.length - 1)]);
    };
    track.addEventListener("click", pick);
  }

  bars(nodes, top, height) {
    const runs = [];
    for (const row of nodes.map((node) => node.row).sort((a, b) => a - b)) {
      if (runs.at(-1)?.[1] === row) runs.at(-1)[1] += 1;
      else runs.push([row, row + 1]);
    }
    return runs.map(([from, to]) => `M${from} ${top}H${to}v${height}H${from}z`).join("");
  }

  // Where one region follows straight on another.
  seams(nodes) {
    const isSeam = (node, i) => nodes[i - 1]?.row === node.row - 1 && nodes[i - 1].region !== node.region;
    return nodes.filter(isSeam).map((node) => `M${node.row} 0v11`).join("");
  }

  light(nodes) {
    fill(this.lit, { d: this.bars(nodes, -6, 3) });
  }

  // Frames the part of the network between two heights of the layout.
  frame(top, bottom) {
    const before = (y) => this.order.filter((node) => node.y < y).length / (this.order.length || 1);
    const start = before(top);
    this.window.style.left = `${100 * start}%`;
    this.window.style.width = `${100 * (before(bottom) - start)}%`;
  }
}
