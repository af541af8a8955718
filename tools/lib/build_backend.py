"""What pip calls to build ckptdb from source. It prefers conda-forge, which needs no root and no installed library."""

from __future__ import annotations

import importlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parents[1]


def has_conda() -> bool:
    find = ["bash", "-c", 'source "$0" && conda_program', str(TOOLS / "lib/setup.sh")]
    return subprocess.run(find, stdout=subprocess.DEVNULL, check=False).returncode == 0


def scikit_build() -> Any:
    return importlib.import_module("scikit_build_core.build")


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return [] if has_conda() else ["scikit-build-core"]


def get_requires_for_build_sdist(config_settings: Any = None) -> list[str]:
    return ["scikit-build-core"]


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    if not has_conda():
        return str(scikit_build().build_wheel(wheel_directory, config_settings))
    # pip's isolation would hide the packages of the Python that tools/wheel installs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    wheel = Path(subprocess.check_output([TOOLS / "wheel"], env=environment, text=True).strip())
    shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    return str(scikit_build().build_sdist(sdist_directory, config_settings))
