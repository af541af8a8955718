#!/usr/bin/env python3
"""Usage: report_test.py CKPTDB [UNITTEST OPTION...]

Runs the tests in report/: the page's figures are those of the commands, it can be used, and it loads nothing else.
"""

import sys
import unittest
from pathlib import Path

from report.case import ReportCase

HERE = Path(__file__).resolve().parent

ReportCase.program = Path(sys.argv[1]).resolve()
discover = ["discover", "--start-directory", HERE / "report", "--top-level-directory", HERE, "--pattern", "*_test.py"]
unittest.main(module=None, argv=[sys.argv[0], *map(str, discover), *sys.argv[2:]])
