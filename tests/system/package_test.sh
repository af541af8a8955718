#!/usr/bin/env bash
# The Debian package, an install from a git clone, and the library through find_package and FetchContent each do the
# main job away from the checkout. The clones are of the last commit.
set -euo pipefail

build=$(dirname "$(realpath "$1")")
# shellcheck source=tests/system/expect.bash
source "$(dirname "$0")/expect.bash"

check_install() {
  local prefix=$1 file
  check_main_job "$prefix/bin/ckptdb"
  expect 'keep-last' env MANWIDTH=200 LC_ALL=C man --warnings -l "$prefix/share/man/man1/ckptdb.1"
  expect '^--follow-symlinks$' bash -c "source '$prefix/share/bash-completion/completions/ckptdb'
    COMP_WORDS=(ckptdb index --fol) COMP_CWORD=2; _ckptdb; echo \"\${COMPREPLY[@]}\""
  zsh -n "$prefix/share/zsh/vendor-completions/_ckptdb"
  for file in lib/systemd/system/ckptdb{.service,.timer,-prune.service} share/ckptdb/dashboards/{grafana,datasette,prometheus} \
    share/ckptdb/deploy share/doc/ckptdb/docs/views.md; do
    [ -e "$prefix/$file" ] || { echo "FAILED: $prefix/$file is not installed" >&2 && exit 1; }
  done
}

# check_example NAME CMAKE_OPTION...
check_example() {
  quietly cmake -G Ninja -S "$scratch/clone/examples/summarise" -B "$1" "${@:2}"
  quietly cmake --build "$1" --parallel "$(nproc)"
  expect 'scan ok, 1 added' "$1/summarise" lab/language/tinylm/base/6000 "$1.sqlite"
  expect '^embed.* float32 [0-9]+ [0-9]+$' "$1/summarise" lab/language/tinylm/base/6000 "$1.sqlite"
  expect 'not a checkpoint' bash -c "! '$1/summarise' lab unused.sqlite 2>&1"
}

quietly git clone "file://$top" clone
export CCACHE_BASEDIR=$scratch/clone # If ccache is in use, it can then answer from the build of the checkout.

echo "The Debian package"
(cd "$build" && quietly cpack -G DEB -B "$scratch/deb")
expect 'libsqlite3-0.*libtbb' dpkg-deb --field deb/ckptdb_*.deb Depends
dpkg-deb --extract deb/ckptdb_*.deb unpacked
check_install "$scratch/unpacked/usr"
check_example found -DCMAKE_PREFIX_PATH="$scratch/unpacked/usr"

echo "An install from a clone"
(cd clone && quietly cmake --preset release && quietly cmake --build --preset release --parallel "$(nproc)")
quietly cmake --install clone/build/release --prefix "$scratch/prefix"
rm -rf clone/build
check_install "$scratch/prefix"

echo "FetchContent"
check_example fetched -DCKPTDB_GIT_URL="file://$scratch/clone" -DCKPTDB_GIT_TAG="$(git -C clone rev-parse HEAD)"
