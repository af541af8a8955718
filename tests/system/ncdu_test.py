"""The real ncdu and gdu read `export ncdu`, and find the sizes that `du` gives."""

import json
import subprocess


def files_of(entry, above=""):
    if isinstance(entry, dict):
        return {f"{above}/{entry['name']}": entry.get("asize", 0)}
    here = f"{above}/{entry[0]['name']}" if above else entry[0]["name"]
    return {path: size for child in entry[1:] for path, size in files_of(child, here).items()}


def test_both_browsers_read_the_export(demo, scratch):
    demo.add_experiment(demo.lab / 'odd "\\ é\x1b[2J')
    demo.index()
    export = scratch / "export.json"
    demo.run("export", "ncdu", "-o", export)
    total = sum(row["file_bytes"] for row in demo.json("du"))

    again = subprocess.run(["ncdu", "-0", "-f", export, "-o", "-"], capture_output=True, check=True).stdout
    files = files_of(json.loads(again)[3])
    assert sum(files.values()) == total
    sizes = demo.rows("SELECT checkpoint, file_bytes FROM checkpoints")
    assert files.items() >= {path.replace("\x1b", r"\x1b"): size for path, size in sizes}.items()

    options = ["--non-interactive", "--no-progress", "--no-prefix", "--show-apparent-size"]
    lines = subprocess.run(["gdu", *options, "-f", export], capture_output=True, text=True, check=True).stdout
    shown = {
        name.strip().removeprefix("/"): int(size)
        for size, name in (line.split(maxsplit=1) for line in lines.splitlines())
    }
    (language,) = demo.json("du", demo.lab / "language", "--depth", "0")
    # gdu adds a block for each directory.
    assert 0 <= shown["language"] - language["file_bytes"] <= 4096 * 20
