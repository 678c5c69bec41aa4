"""Selection, findings, search, the keyboard and the mouse, on the motivating pair."""

from playwright.sync_api import expect


def test_regions_host_operators_and_boundaries_are_told_in_words(demo):
    right = demo.pane("right")
    assert right.locator(".frame").all_text_contents() == ["region 1"]
    assert right.locator(".node .tag").all_text_contents() == ["host"] * 16
    assert "float32[1,14,14,16]12,544 bytes" in right.locator(".caption").all_text_contents()
    assert demo.node("right", "conv_3").locator(".sign").text_content() == "≠"
    assert demo.node("right", "conv_1").locator(".sign").count() == 0


def test_selecting_a_node_selects_its_partner_and_marks_what_differs(demo):
    demo.node("left", "Conv2D_1").click()
    assert demo.selected() == (["Conv2D_1"], ["conv_3"])
    changed = demo.inspector.locator("tr.changed")
    assert changed.filter(has_text="data_layout").locator("td").all_text_contents() == [
        "NHWC",
        "NCHW",
    ]
    expect(demo.inspector.get_by_role("row", name="strides")).not_to_have_class("changed")
    expect(demo.inspector.locator(".about.region")).to_contain_text("In region 1")
    expect(demo.inspector.locator(".about.host")).to_contain_text("largest of 4 islands")


def test_a_node_without_a_partner_says_so(demo):
    demo.node("left", "FusedBatchNormV3").click()
    assert demo.selected() == (["FusedBatchNormV3"], [])
    expect(demo.inspector).to_contain_text("No operator of mnist_cnn.onnx is matched")


def test_selecting_a_finding_lights_and_reveals_its_nodes_on_both_sides(demo):
    demo.viewport("left").press("End")
    assert not demo.in_sight("right", "relu_2")
    demo.tab.locator(".finding.root").get_by_role("button").click()
    assert demo.names("right", "lit") == ["relu_2", "relu_4", "relu_6"]
    assert demo.names("left", "lit") == ["Relu", "Relu_1", "Relu_2"]
    assert demo.in_sight("right", "relu_2") and demo.in_sight("left", "Relu")
    demo.press("n")
    assert demo.selected() == (["Relu_1"], ["relu_4"])
    demo.press("Escape")
    assert demo.names("right", "lit") == [] and demo.selected() == ([], [])


def test_a_node_leads_to_its_finding(demo):
    demo.node("right", "conv_3").click()
    demo.inspector.get_by_role("button", name="region-dropped").click()
    assert {"conv_3", "conv_5", "conv_7"} <= set(demo.names("right", "lit"))


def test_search_finds_names_and_operators_and_steps_through_them(demo):
    status = demo.tab.locator(".matches")
    demo.press("/")
    demo.tab.keyboard.type("RELU_6")
    expect(status).to_have_text("1 of 1 match")
    assert demo.selected() == (["Relu_2"], ["relu_6"]) and demo.in_sight("right", "relu_6")
    demo.search.fill("batch_norm")
    assert len(demo.names("left", "match")) == 4
    demo.press("Enter")
    assert demo.selected()[0] == ["FusedBatchNormV3_1"]
    demo.press("Shift+Enter", "Shift+Enter")
    expect(status).to_have_text("4 of 4 matches")
    demo.search.fill("(.*")
    expect(status).to_have_text("No matches")


def test_the_keyboard_reaches_the_graphs_and_walks_them(demo):
    demo.search.focus()
    while not demo.tab.evaluate("document.activeElement.matches('.viewport, body')"):
        demo.press("Tab")
    expect(demo.viewport("left")).to_be_focused()
    demo.press("Home", "ArrowDown")
    assert demo.selected() == (["Conv2D"], ["conv_1"])
    demo.press("ArrowRight", "ArrowUp", "ArrowUp")
    expect(demo.viewport("right")).to_be_focused()
    assert demo.selected()[1] == ["reshape_0"]
    demo.press("n", "n")
    assert demo.selected() == (["Conv2D_1"], ["conv_3"])
    demo.press("p")
    assert demo.selected() == (["Relu"], ["relu_2"])


def test_zooming_scales_both_sides(demo):
    def widths():
        boxes = demo.node("left", "Conv2D"), demo.node("right", "conv_1")
        return [box.bounding_box()["width"] for box in boxes]

    before = widths()
    demo.button("Zoom in").click()
    assert all(now > 1.2 * then for now, then in zip(widths(), before, strict=True))
    demo.press("0")
    assert widths() == before
    demo.viewport("left").dispatch_event("wheel", {"ctrlKey": True, "deltaY": 100})
    assert all(now < 0.9 * then for now, then in zip(widths(), before, strict=True))


def test_dragging_pans_both_sides_and_selects_nothing(demo):
    selected = demo.selected()
    demo.node("left", "Conv2D_1").hover()
    box = demo.node("left", "Conv2D_1").bounding_box()
    left, right = demo.scrolled("left"), demo.scrolled("right")
    demo.tab.mouse.down()
    demo.tab.mouse.move(box["x"] + box["width"] / 2, box["y"] - 150, steps=2)
    demo.tab.mouse.up()
    assert demo.scrolled("left") > left + 100 and demo.scrolled("right") > right + 100
    assert demo.selected() == selected


def test_the_sides_can_scroll_apart(demo):
    demo.tab.get_by_label("Scroll together").uncheck()
    left, right = demo.scrolled("left"), demo.scrolled("right")
    demo.viewport("left").press("Shift+ArrowDown")
    assert (demo.scrolled("left"), demo.scrolled("right")) == (left + 80, right)
