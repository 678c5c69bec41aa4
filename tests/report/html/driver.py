"""Reads and works the page as a person would."""

import re


class Driver:
    def __init__(self, tab, problems):
        self.tab = tab
        self.problems = problems
        self.inspector = tab.locator(".inspector")
        self.search = tab.get_by_role("searchbox")

    def pane(self, side):
        return self.tab.locator(f".pane[data-side={side}]")

    def viewport(self, side):
        return self.pane(side).get_by_role("application")

    def button(self, name):
        return self.tab.get_by_role("button", name=name)

    def node(self, side, name):
        label = self.tab.locator(".name", has_text=re.compile(f"^{re.escape(name)}$"))
        return self.pane(side).locator(".node").filter(has=label).first

    def names(self, side, state):
        return self.pane(side).locator(f".node.{state} .name").all_text_contents()

    def selected(self):
        return self.names("left", "selected"), self.names("right", "selected")

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def in_sight(self, side, name):
        """Whether the node is wholly inside both its pane and the window."""
        node, pane = self.node(side, name).bounding_box(), self.viewport(side).bounding_box()
        bottom = min(pane["y"] + pane["height"], self.tab.viewport_size["height"])
        return bool(node) and max(pane["y"], 0) <= node["y"] <= bottom - node["height"]

    def scrolled(self, side):
        """How far a pane is scrolled, once the scroll events of this frame have been handled."""
        return self.viewport(side).evaluate(
            "e => new Promise(done => requestAnimationFrame(() => done(e.scrollTop)))"
        )
