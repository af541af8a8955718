"""Mouse, touch, keys, narrow screens and paper."""

import json
from urllib.parse import urlencode

from report.case import NAMES, ReportCase
from report.firefox import Firefox

OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
BROKEN_WORDS = """(() => {
  const [texts, range, broken] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range(), []];
  while (texts.nextNode()) {
    if (texts.currentNode.parentNode.closest("script")) continue;
    for (const word of texts.currentNode.data.matchAll(/(?<![A-Za-z0-9])[A-Za-z0-9]{2,20}(?![A-Za-z0-9])/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.y)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
})()"""


class InEachBrowser:
    def open_spiky_loss(self):
        path = self.demo.scratch / "spiky"
        log = [{"step": step, "loss": 5000 if step == 10 else 2 - step / 100} for step in range(0, 101, 10)]
        self.demo.add_experiment(path, log, steps=[50])
        self.demo.index(path)
        self.show(run=path)
        x, y, width, height = self.page.box("figure .plot")
        left, right = self.page.each("figure .grid", "[node.x1.baseVal.value + 6, node.x2.baseVal.value]")[0]
        return lambda step: (x + left + (right - left) * step / 100, y + height * 0.75)

    def test_a_tap_reads_its_point_and_a_drag_zooms(self):
        page, place_of = self.page, self.open_spiky_loss()
        page.drag([place_of(30)], "touch")
        self.assertEqual(page.text("figure:first-child .tip strong"), "1.7")
        self.assertEqual(page.each("figure .tip", "getComputedStyle(node).opacity")[0], "1")
        for pointer in ("touch", "mouse"):
            self.assertEqual(page.texts("figure:first-child text.y"), ["1", "10", "100", "1000"])
            page.drag([place_of(step) for step in (35, 50, 70, 95)], pointer)
            self.assertLess(max(map(float, page.texts("figure:first-child text.y"))), 1.7, pointer)
            page.press("Escape")
        page.press("+")
        self.assertNotIn("0", page.texts("figure:first-child text.x"))
        page.click("figure .reset")
        page.click("figure .log")
        self.assertEqual(page.texts("figure:first-child text.y")[0], "0")

    def test_a_search_and_the_theme_outlast_links_and_reloads(self):
        page = self.page
        self.demo.index()
        self.show()
        background = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(background)
        page.click("#theme")
        self.addCleanup(page.evaluate, "localStorage.clear()")
        page.press("/")
        page.type("cifar")
        page.click(f"{NAMES} a", "convnet")
        self.assertIn("convnet", page.text("#experiment > header h2"))
        page.reload()
        page.click(".masthead nav a", "Experiments")
        page.reload()
        self.assertEqual(page.texts(NAMES), ["vision/cifar/finetune", "vision/cifar/convnet"])
        self.assertNotEqual(page.evaluate(background), light)
        page.click("#experiments .button", "Compare these 2")
        self.assertEqual(len(page.texts("#curves .line")), 2)


class InFirefox(InEachBrowser, ReportCase):
    browser = Firefox


class InChromium(InEachBrowser, ReportCase):
    def test_every_kind_of_experiment_fits_320_pixels_with_no_broken_word(self):
        demo, page = self.demo, self.page
        demo.unpack("cases", demo.lab)
        demo.index(codes=(0, 3))
        demo.run("scrub", "--latest", codes=(0, 1, 3))
        page.emulate(320, 740, "dark")
        self.show()
        paths = self.column("SELECT experiment FROM experiments")
        compared = {"compare": 1, "pick": [path for path in paths if "/language/" in path]}
        for state in [{"at": "top"}, compared, *({"run": path} for path in paths)]:
            page.evaluate(f"location.hash = {json.dumps(urlencode(state, doseq=True))}")
            page.settle()
            self.assertNotRegex(page.text("main"), r"undefined|\[object|NaN [A-Z]|no such experiment", state)
            self.assertEqual((page.evaluate(OVERFLOW), page.evaluate(BROKEN_WORDS)), (0, []), state)
        self.go(run=demo.lab / "language/release/base-bf16")
        self.assertIn("bfloat16", page.each(".tree .dtype", "node.offsetWidth > 0 && node.textContent"))

    def test_paper_keeps_the_charts_without_running_any_script(self):
        page = self.page
        self.demo.index()
        self.demo.let_days_pass(1)
        self.demo.index()
        self.show()
        page.click("#theme")
        self.addCleanup(page.evaluate, "localStorage.clear()")
        page.send("Emulation.setScriptExecutionDisabled", value=True)
        self.addCleanup(page.send, "Emulation.setScriptExecutionDisabled", value=False)
        page.emulate(700, 1000, media="print")
        fits = "((box) => box.width > 5 && box.height > 5 && box.right <= 700)(node.getBoundingClientRect())"
        for selector in ("#history .area", ".treemap > .tile"):
            self.assertEqual(set(page.each(selector, fits)), {True}, selector)
        styles = "[getComputedStyle(node).printColorAdjust, getComputedStyle(node).colorScheme]"
        self.assertEqual(page.each(".treemap", styles), [["exact", "light"]])
