# shellcheck shell=bash
# Sourced by the scripts that install what they need and build. Sets `top` to the checkout.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 2
}

# The names in the given lists of tools/packages/.
packages_in() {
  local list
  for list in "$@"; do
    sed -e 's/#.*//' -e '/^[[:space:]]*$/d' "$top/tools/packages/$list.txt"
  done
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "there is no sudo here. As root, run: $*"
  fi
}

# Debian starts the servers that it installs, unless this file forbids it. The tests start their own, on loopback.
# A policy that the machine has already is left to decide.
without_starting_services() (
  policy=/usr/sbin/policy-rc.d
  if [ ! -e "$policy" ]; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
  fi
  "$@"
)

# Installs the missing Debian packages of the given lists.
install_packages() {
  local name missing=()
  if ! command -v apt-get >/dev/null; then
    say "Not Debian or Ubuntu, so nothing is installed. Needed: $(packages_in "$@" | xargs)"
    return
  fi
  for name in $(packages_in "$@"); do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing missing packages: ${missing[*]}"
  as_root apt-get update -qq
  without_starting_services \
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs a list from conda-forge under build/tools/, and puts its programs last on PATH.
install_from_conda() {
  local prefix="$top/build/tools/$1" wanted names
  wanted=$(packages_in "$1")
  [ -n "$wanted" ] || return 0
  if [ "$wanted" != "$(cat "$prefix/wanted.txt" 2>/dev/null)" ]; then
    command -v micromamba >/dev/null || die "micromamba is needed to install from conda-forge: $(xargs <<<"$wanted")"
    say "Installing from conda-forge into $prefix: $(xargs <<<"$wanted")"
    mapfile -t names <<<"$wanted"
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "${names[@]}" >&2
    printf '%s\n' "$wanted" >"$prefix/wanted.txt"
  fi
  PATH="$PATH:$prefix/bin"
}

# build PRESET [CMAKE_OPTION...]: configures, then builds all that is configured.
build() {
  local preset=$1
  shift
  say "Building in build/$preset"
  (cd "$top" && cmake --preset "$preset" "$@" >/dev/null)
  cmake --build "$top/build/$preset" --parallel "$(nproc)" >&2
}
