"""The two commands. Each replaces Python with its program, so that signals and exit codes are the program's own."""

import os
import sys

from ckptdb import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["ckptdb", *sys.argv[1:]])


def prune() -> None:
    os.execv(f"{PROGRAM}-prune", ["ckptdb-prune", *sys.argv[1:]])


if __name__ == "__main__":
    main()
