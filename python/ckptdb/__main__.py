"""The `ckptdb` command. It replaces Python with the program, so that signals and exit codes are the program's own."""

import os
import sys

from ckptdb import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["ckptdb", *sys.argv[1:]])


if __name__ == "__main__":
    main()
