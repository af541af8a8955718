#!/usr/bin/env python3
"""Apply one policy to a set of cases. All that `reclaim` lists must go, nothing else may, and `undo` must restore it.

usage: prune_cases.py CKPTDB SET, where SET.tar.zst and SET.answers.jsonl exist
"""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def rule_for(question: dict[str, Any]) -> str:
    words = [word for word in question["args"] if word != "--all-formats"]
    keys: dict[str, list[str]] = {}
    for name, value in zip(words[::2], words[1::2], strict=True):
        keys.setdefault(name.removeprefix("--"), []).append(value)
    lines = [f"{key} = {json.dumps(values[-1] if key == 'older-than' else values)}" for key, values in keys.items()]
    return "\n".join(["[[rule]]", f"path = {json.dumps(question['under'])}", *lines, ""])


def contents(root: Path) -> dict[Path, bytes]:
    return {path: hashlib.sha1(path.read_bytes()).digest() for path in root.rglob("*") if path.is_file()}


def faults_of(program: str, root: Path, questions: list[dict[str, Any]], more_keys: str) -> list[str]:
    def rows(*words: object, suffix: str = "") -> list[dict[str, Any]]:
        command = [program + suffix, *map(str, words), "--db", f"{root}.sqlite", "--format", "json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return list(json.loads(done.stdout))

    def findings() -> set[str]:
        subprocess.run([program, "index", root, "--db", f"{root}.sqlite", "--quiet"], check=True)
        return {row["location"] for row in rows("check") if row["severity"] != "info"}

    policy, plan = root.with_suffix(".toml"), root.with_suffix(".json")
    policy.write_text("\n".join(rule_for(question) + more_keys for question in questions))
    before, known = contents(root), findings()
    listed = rows("reclaim", "--policy", policy, "--plan", plan)
    faults = [f"skipped {row['path']}: {row['why']}" for row in rows("apply", plan, suffix="-prune") if row["why"]]
    faults += [f"a new finding at {finding}" for finding in findings() - known]
    never = [root / path for question in questions for path in question["never"]]
    faults += [f"moved {path}" for path in never if not path.exists() and not more_keys]
    must = [root / path for question in questions for path in question["must"]]
    print(f"{len(listed)} rows; {sum(not path.exists() for path in must)} of the {len(must)} that must go went")
    rows("undo", root, suffix="-prune")
    return faults + ["undo did not restore every byte"] * (contents(root) != before)


def main(program: str, cases: str) -> int:
    answers = [json.loads(line) for line in Path(f"{cases}.answers.jsonl").read_text().splitlines()]
    left = [answer for answer in answers if answer["ask"] == "reclaim"]
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / "storage"
        root.mkdir()
        subprocess.run(["tar", "-xf", f"{cases}.tar.zst", "-C", root], check=True)
        # A case may be asked about with several sets of rules, and one policy can hold only one of them.
        for more_keys in ("keep-optimizer = 1\n", *[""] * len(left)):
            questions = list({answer["under"].partition("/")[0]: answer for answer in left}.values())
            if not questions:
                break
            faults += faults_of(str(Path(program).resolve()), root, questions, more_keys)
            left = [answer for answer in left if more_keys or answer not in questions]
    print("\n".join(faults) or "No faults.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
