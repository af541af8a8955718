"""Reads Prometheus's text format."""

import re


def samples(text):
    """As {(name, label values in the order of their names): value}."""
    found = {}
    for name, labels, value in re.findall(r"^ckptdb_(\w+)\{(.*)\} (\S+)$", text, re.M):  # So with no timestamp.
        pairs = sorted(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))
        values = [re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], value) for _, value in pairs]
        assert (name, *values) not in found, f"twice: {name}{labels}"
        found[(name, *values)] = float(value)
    assert found and len(found) == text.count("\nckptdb_")
    return found
