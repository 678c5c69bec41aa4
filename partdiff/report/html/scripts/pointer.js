// The mouse in a pane: a drag pans, a click selects, and Ctrl with the wheel zooms.

function wirePointer(pane, on) {
  const { viewport, sheet } = pane;
  let drag = null;
  sheet.addEventListener("pointerdown", (event) => {
    const { clientX: x, clientY: y } = event;
    const pans = event.pointerType === "mouse" && event.button === 0; // a finger scrolls by itself
    drag = pans ? { x, y, left: viewport.scrollLeft, top: viewport.scrollTop } : null;
  });
  sheet.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons) return;
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    drag.moved ||= Math.hypot(dx, dy) > 4;
    if (!drag.moved) return;
    sheet.setPointerCapture(event.pointerId);
    viewport.scrollTo(drag.left - dx, drag.top - dy);
  });
  sheet.addEventListener("click", (event) => {
    const box = event.target.closest(".node");
    if (drag?.moved) event.stopPropagation();
    else if (box) on.select(pane.side.nodes[box.dataset.node]);
    drag = null;
  });
  const zoomByWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = viewport.getBoundingClientRect();
    on.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 200), [event.clientX - left, event.clientY - top]);
  };
  viewport.addEventListener("wheel", zoomByWheel, { passive: false });
}
