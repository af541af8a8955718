# Sourced by the tests of the ways to install. It moves to a scratch directory that has the demo archive.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
cmake -E tar xf "$top/tests/fixtures/lab.tar.zst"

# expect PATTERN COMMAND...
expect() {
  local out
  out=$("${@:2}")
  grep -Eq -- "$1" <<<"$out" || {
    printf 'FAILED: %s\nexpected: %s\ngot: %s\n' "${*:2}" "$1" "$out" >&2
    exit 1
  }
}

quietly() { "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && exit 1; }; }

# check_main_job COMMAND...
check_main_job() {
  rm -f ckptdb.sqlite
  expect '^ckptdb [0-9.]+ \(schema version [0-9]+\)$' "$@" --version
  "$@" index lab --quiet
  expect '^330432$' "$@" query --format csv "SELECT param_count FROM runs WHERE name = 'language/tinylm/base'"
  quietly "$@" scrub --latest
  quietly "$@" report -o report.html
  quietly "$@" reclaim --keep-last 1 --older-than 0 --plan plan.json
  local prune=("${@:1:$#-1}" "${*: -1}-prune")
  expect '/base/1000 +superseded' "${prune[@]}" apply plan.json
  quietly "${prune[@]}" undo lab
}
