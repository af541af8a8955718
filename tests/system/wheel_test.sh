#!/usr/bin/env bash
# The wheel, and pip's build of the last commit from a git URL, each do the main job away from the checkout.
set -euo pipefail
# shellcheck source=tools/lib/setup.sh
source "$(dirname "$0")/../../tools/lib/setup.sh"
# shellcheck source=tests/system/expect.bash
source "$(dirname "$0")/expect.bash"

export PIP_NO_INDEX=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
toolchain=$top/build/tools/build-conda

# check_venv NAME REQUIREMENT
check_venv() {
  /usr/bin/python3 -m venv "$1"
  quietly "$1/bin/pip" install "$2"
  check_main_job env -i "$1/bin/ckptdb"
  expect '^usage: ckptdb-slurm' "$1/bin/ckptdb-slurm" --help
  expect '/high-lr/2000$' "$1/bin/python" -c 'import ckptdb; print(ckptdb.latest("lab/language/tinylm/high-lr"))'
}

echo "The wheel"
quietly "$top/tools/wheel"
wheel=$(echo "$top"/dist/ckptdb-*-py3-none-manylinux_2_28_*.whl)
check_venv bare "$wheel"
program=$(bare/bin/python -c 'import ckptdb; print(ckptdb.PROGRAM)')

expect 'RUNTIME.LIBRARY.EXCEPTION' ls "${program%/*}/../licences/libstdcxx"

echo "On glibc 2.28, with no other library of the host's"
glibc=$(echo "$toolchain"/*/sysroot/lib64)
on_old_glibc=("$glibc"/ld-linux*.so.? --inhibit-cache --library-path "$glibc")
check_main_job "${on_old_glibc[@]}" "$program"
# shellcheck disable=SC2016  # The dollars are for awk.
for file in "$program" "${program%/*}"/../lib/lib{archive,blosc,curl}.so.*; do
  expect '^0$' awk -v own="$scratch" -v glibc="$glibc" '/=>/ && index($3, own) != 1 && index($3, glibc) != 1 { ++others }
    END { print NR ? others + 0 : "nothing" }' <("${on_old_glibc[@]}" --list "$file")
done

echo "A bucket, over TLS"
run_pytest "$top/tests/system/minio_test.py" --ckptdb=bare/bin/ckptdb -m 'not slow'

echo "An Orbax job that is killed in mid-save"
create_conda_prefix loaders-conda
quietly bare/bin/pip install --target site "$wheel"
with_orbax() { PYTHONPATH=site JAX_PLATFORMS=cpu "$top/build/tools/loaders-conda/bin/python" "$@"; }
train=$top/tests/system/wheel/train.py
status=0
with_orbax "$train" run 3 >/dev/null 2>&1 || status=$?
expect '^137$' echo "$status"
expect '^3.orbax-checkpoint-tmp' ls run
expect '^from 2 w 0.03125$' xargs <<<"$(with_orbax "$train" run 2>log)"
expect '^5 0 step$' with_orbax -c 'import ckptdb, numpy
ckptdb.index("run", db="run.sqlite")
good = "SELECT step FROM checkpoints WHERE is_good AND step > ?"
some, none = (ckptdb.query(good, [numpy.int64(least)], "run.sqlite", dataframe=True) for least in (0, 5))
print(some.step.max(), len(none), *none.columns)'

echo "The example in docs/python.md"
block() { awk -v start='```'"$1" '/^```$/ && inside { exit } inside; $0 == start { inside = 1 }' "$top/docs/python.md"; }
diff <(block text) <(with_orbax -c "$(block python)")

echo "A git URL"
# If ccache is in use, it can then answer from the build of the checkout.
TMPDIR=$scratch CCACHE_BASEDIR=$scratch check_venv from_git "git+file://$top"
