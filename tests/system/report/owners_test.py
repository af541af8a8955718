"""Each owner sees their own figures, and the paths that they could delete."""

import pytest

from report.pages import size

RUN = "language/tinylm/base"
RULES = ("--keep-last", "1", "--older-than", "0")


@pytest.fixture(scope="module")
def demo(module_demo):
    module_demo.index()
    module_demo.rows("UPDATE _checkpoint SET owner = iif(path GLOB ? AND step <= 2000, 'guest', 'host')", f"*/{RUN}/*")
    module_demo.rows("UPDATE _folder SET owner = 'host'")
    return module_demo


@pytest.mark.parametrize("state", [{"by": "owner", "in": "guest"}, {"q": "owner=guest"}, {"q": "Guest"}], ids=str)
def test_the_table_and_the_paths_are_those_of_the_commands(demo, page, report, state):
    (share,) = [row for row in demo.json("du", "--by", "owner") if row["owner"] == "guest"]
    listed = demo.json("reclaim", *RULES, "--owner", "guest")
    freed = size(sum(row["freed_bytes"] for row in listed))
    assert listed
    report.show(*RULES, **state)
    (row,) = page.rows("#experiments")
    cells = dict(zip(page.texts("#experiments th"), row, strict=True))
    assert (cells["Experiment"], cells["Owner"]) == (RUN, "guest")
    assert (cells["Checkpoints"], cells["Size"]) == (str(share["checkpoint_count"]), size(share["file_bytes"]))
    assert cells["Reclaimable"] == freed
    assert page.text("#reclaim-share").endswith(freed)
    assert sorted(page.each("#reclaim-paths", "node.value")[0].split("\n")) == sorted(row["path"] for row in listed)
    report.go(by="owner")
    assert ("guest", size(share["file_bytes"])) in report.tiles()


def test_the_headline_says_when_the_disk_will_be_full(demo, page, report):
    demo.rows("UPDATE _root SET capacity_bytes = 4096, free_bytes = 1024, days_until_full = 9.4")
    report.show()
    assert page.texts("#total-free > *")[1:] == ["1.0 KiB", "25% of 4.0 KiB", "Full in 9 days"]


def test_a_phone_shows_owners_what_is_reclaimable_and_all_of_each_root(demo, page, report):
    page.emulate(360, 740)
    report.show(*RULES)
    assert {"Owner", "Reclaimable"} <= set(page.each("#experiments td", "node.offsetWidth > 0 && node.dataset.title"))
    assert all(page.each("#roots td", "node.getBoundingClientRect().right <= 360"))
