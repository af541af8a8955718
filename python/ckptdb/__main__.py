"""The two commands. Each replaces Python with its program, so that signals and exit codes are the program's own."""

import os
import sys

from ckptdb import PROGRAM, _why_not_run


def _become(name: str, program: str) -> None:
    try:
        os.execv(program, [name, *sys.argv[1:]])
    except OSError as error:
        # A traceback would exit with 1, which tells a job script that there is nothing to resume from.
        print(f"{name}: {_why_not_run(program, error)}", file=sys.stderr)
        sys.exit(2)


def main() -> None:
    _become("ckptdb", str(PROGRAM))


def prune() -> None:
    _become("ckptdb-prune", f"{PROGRAM}-prune")


if __name__ == "__main__":
    main()
