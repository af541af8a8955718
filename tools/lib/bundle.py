"""Copy the libraries that the program needs from a conda prefix into an unpacked wheel, with their licences.

usage: bundle.py PREFIX PACKAGE_DIRECTORY

auditwheel would leave out libstdc++, which is too old on RHEL 8, and the libraries that the program loads on demand.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

LOADED_ON_DEMAND = ["libcurl.so.4", "libblosc.so.1", "libarchive.so.13"]
COMPILED_IN = {"cli11", "cpp-expected", "libhwy", "tomlplusplus"}
IN_PUBLIC_DOMAIN = {"libsqlite"}
# auditwheel takes these symbol versions for demands on the host, whichever file provides them. So they are renamed too.
BUNDLED_VERSION = re.compile(rb"\0(GLIBCXX|CXXABI|GCC|ZLIB)_(?=\d)")


def patchelf(*words: str | Path) -> str:
    return subprocess.check_output(["patchelf", *words], text=True)


def copy_libraries(prefix: Path, package: Path) -> set[Path]:
    """Returns the files that were copied. Each gets a name of its own, so that the host's cannot take its place."""
    copied = set()

    def add(name: str, new_name: str) -> None:
        source, copy = (prefix / "lib" / name).resolve(), package / "lib" / new_name
        if not copy.exists():
            copied.add(source)
            subprocess.run(["strip", "--strip-unneeded", "-o", copy, source], check=True)
            patchelf("--set-soname", new_name, copy)
            link(copy, "$ORIGIN")

    def link(file: Path, search_path: str) -> None:
        file.write_bytes(BUNDLED_VERSION.sub(lambda found: found[0].lower(), file.read_bytes()))
        for needed in patchelf("--print-needed", file).splitlines():
            if (prefix / "lib" / (name := Path(needed).name)).exists():
                add(name, new_name := name.replace(".so", "-ckptdb.so", 1))
                patchelf("--replace-needed", needed, new_name, file)
        # RPATH comes before LD_LIBRARY_PATH, which clusters' modules set.
        patchelf("--force-rpath", "--set-rpath", search_path, file)

    (package / "lib").mkdir()
    for program in (package / "bin").iterdir():
        link(program, "$ORIGIN/../lib")
    for name in LOADED_ON_DEMAND:
        add(name, name)
    return copied


def copy_licence(prefix: Path, record: dict[str, Any], target: Path) -> None:
    if (texts := Path(record["extracted_package_dir"], "info/licenses")).is_dir():
        shutil.copytree(texts, target)
    for name in record["files"]:
        if name.startswith("share/licenses/"):
            target.mkdir(exist_ok=True)
            shutil.copy(prefix / name, target)
    if not target.exists() and record["name"] not in IN_PUBLIC_DOMAIN:
        sys.exit(f"error: the licence of {record['name']} is not in conda's cache. Remove {prefix}, and try again")


def copy_licences(prefix: Path, copied: set[Path], target: Path) -> None:
    lines = []
    target.mkdir()
    for file in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(file.read_text())
        if record["name"] in COMPILED_IN or copied & {prefix / name for name in record["files"]}:
            lines.append(f"{record['name']} {record['version']}: {record['license']}\n")
            copy_licence(prefix, record, target / record["name"])
    (target / "README").write_text("This wheel holds these libraries, as conda-forge built them.\n\n" + "".join(lines))


def main(prefix: Path, package: Path) -> None:
    copy_licences(prefix, copy_libraries(prefix, package), package / "licences")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
