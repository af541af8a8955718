"""The public views, as the comments in schema/views/ describe them."""

import re
from dataclasses import dataclass
from pathlib import Path

VIEWS = Path(__file__).resolve().parents[2] / "schema" / "views"


@dataclass
class View:
    name: str
    description: str
    columns: dict[str, str]


def load_views() -> list[View]:
    views: list[View] = []
    pattern = r"^CREATE VIEW (\w+) AS\n-- (.*)\nSELECT\n((?:  .*\n)+)"
    sql = "\n".join(file.read_text() for file in sorted(VIEWS.glob("*.sql")))
    for name, description, body in re.findall(pattern, sql, re.MULTILINE):
        columns = dict(re.findall(r"(\w+),?  -- (.*)$", body, re.MULTILINE))
        if twin := re.search(r"The columns are those of `(\w+)`", description):
            columns = next(view.columns for view in views if view.name == twin[1])
        views.append(View(name, description, columns))
    return views
