"""The first page's search takes exact labels, paths and findings."""

import pytest

from report.pages import NAMES

ADDED = "robotics-eval/lr=0.1/with space"
FOUND = {
    "TEAM=robotics": ["robotics/walker/ppo"],
    "team=language high-lr": ["language/tinylm/high-lr"],
    "lr=0": [ADDED],
    f"{{lab}}/{ADDED}/checkpoints/100/state": [ADDED],
    "vision/cifar/convnet/5000": ["vision/cifar/convnet"],
    "truncated": ["language/tinylm/nnx-port"],
    "team=big science": ["big science/bloom/run"],
    'team="big science" good': ["big science/bloom/run"],
    "team=big": [],
    "team=robotics good orbax": ["robotics/walker/ppo"],
    "truncated file": ["language/tinylm/nnx-port"],
    "zzz": [],
}


@pytest.fixture(scope="module")
def demo(module_demo):
    module_demo.add_experiment(module_demo.lab / ADDED)
    module_demo.add_experiment(module_demo.lab / "big science/bloom/run")
    module_demo.index()
    return module_demo


@pytest.mark.parametrize("query", FOUND)
def test_a_search_lists_what_matches_or_says_that_nothing_does(demo, page, report, query):
    report.show()
    page.each("#search", f"(node.value = {query.format(lab=demo.lab)!r}, node.dispatchEvent(new Event('input')))")
    page.settle()
    assert page.texts(NAMES) == FOUND[query]
    assert FOUND[query] or "No experiment matches" in page.text("#experiments")
