"""What the tests ask of a browser. A subclass supplies evaluate, navigate, move_pointer, send_key and send_text."""

import json
import time

PATIENCE_SECONDS = 120


class Browser:
    def __init__(self):
        self.complaints, self.requests = [], []

    def settle(self):
        """Waits until the report shows what its address says, and has drawn it."""
        frames = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.evaluate("document.body?.dataset.shows === location.hash"):
            assert not self.complaints and time.monotonic() < deadline, self.complaints
            time.sleep(0.01)
        self.evaluate(frames)

    def open(self, url):
        self.navigate("about:blank")
        self.navigate(url)
        self.settle()

    def reload(self):
        self.open(self.evaluate("location.href"))

    def each(self, selector, expression):
        """The expression's value for each `node` that matches."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => {expression})")

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def rows(self, selector):
        return self.each(f"{selector} tbody tr", "[...node.cells].map((cell) => cell.textContent)")

    def box(self, selector, text=""):
        """Scrolls to the first match that holds the text, and returns its x, y, width and height."""
        return self.evaluate(f"""(() => {{
          const all = [...document.querySelectorAll({json.dumps(selector)})];
          const node = all.find((one) => one.textContent.includes({json.dumps(text)}));
          node.scrollIntoView({{ block: "center", inline: "nearest" }});
          const {{ x, y, width, height }} = node.getClientRects()[0];
          return [x, y, width, height];
        }})()""")

    def drag(self, path, pointer="mouse"):
        """Presses at the first point and lets go at the last. With one point, it is a click or a tap."""
        self.move_pointer(pointer, [(round(x), round(y)) for x, y in path])
        self.settle()

    def click(self, selector, text=""):
        x, y, _, _ = self.box(selector, text)
        self.drag([(x + 6, y + 6)])

    def focus(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def select(self, selector, value):
        self.each(selector, f"(node.value = {json.dumps(value)}, node.dispatchEvent(new Event('change')))")
        self.settle()

    def show_all(self, selector):
        """Presses each "Show more" there until none is left."""
        while self.each(f"{selector} .more button", "node.click()"):
            pass

    def press(self, key):
        self.send_key(key)
        self.settle()

    def type(self, text):
        self.send_text(text)
        self.settle()
