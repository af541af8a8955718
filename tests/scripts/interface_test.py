"""What has been released stays: add to these lists, and never take from them."""

import re

import pytest
from harness import TOP

KEEP_RULES = "--keep-last --keep-every --keep-best --older-than --all-formats --overrule --keep-optimizer --policy"
OPTIONS = {
    "compare": "--best --setting --format",
    "index": """--jobs --exclude --one-file-system --follow-symlinks --label --role --no-documents --full --allow-empty
        --shard --shard-depth --batch --quiet --anonymous --format -j -x -q --no-one-file-system --no-follow-symlinks
        --documents --no-anonymous --steps --formats --no-logs --logs --wait --timeout --keep-history --rebuild
        --experiments --link --unpack""",
    "query": "-f --file --param --json-params --json-infinity --format",
    "ls": "--format --sort --metric --runs --checkpoints",
    "latest": "--series --deep --follow-symlinks --anonymous",
    "explain": f"--steps --follow-symlinks --anonymous --format {KEEP_RULES}",
    "show": "--values --all --format --role --anonymous",
    "diff": "--values --role --format --anonymous",
    "find": "--name --shape --dtype --role --like --same-weights --near --latest --format",
    "du": "--by --depth --top --all --format",
    "check": "--deep --cold --max-age --since --jobs --all --quiet --format",
    "reclaim": f"{KEEP_RULES} --print0 --all --format --owner --plan --quiet",
    "report": f"-o --output --title --max-size --no-configs --quiet {KEEP_RULES}",
    "export": f"-o --output --max-values {KEEP_RULES}",
    "merge": "--batch --max-spread --allow-empty --wait --keep-history --quiet --format",
    "scrub": """--latest --again --max-time --max-bytes --max-rate --jobs --shard -o --output --wait --dry-run --quiet
        --cold --format""",
    "forget": "",
    "generate": "",
}
PRUNE_OPTIONS = {
    "apply": "-n --dry-run -q --quiet --format",
    "list": "--format",
    "undo": "-n --dry-run -q --quiet --format",
    "purge": "--older-than -n --dry-run -q --quiet --format",
}

WHERE = "checkpoint_id checkpoint run step"
SIZES = "tensor_count param_count min_param_count logical_bytes stored_bytes"
DESCRIPTION = """keys path role name slot layer pattern value_type dtype shape rank elements logical_bytes stored_bytes
    write_shape min_elements mesh partition_spec"""
VIEWS = {
    "meta": "name value",
    "logs": "log kind experiment evidence",
    "roots": """root scanned_at succeeded_at checkpoint_count file_bytes other_bytes options status trash_bytes
        capacity_bytes free_bytes days_until_full""",
    "runs": """run root name owner checkpoint_count file_bytes first_step last_saved_at latest_checkpoint latest_step
        param_count architecture experiment last_good_checkpoint""",
    "checkpoints": f"""checkpoint_id checkpoint run root step series status is_latest owner saved_at save_seconds
        first_seen_at file_count file_bytes disk_bytes architecture {SIZES} storage_class step_is_certain framework
        experiment is_good not_good_because scrubbed_at weights_digest non_finite_count global_step epoch step_unit
        has_optimizer archive""",
    "items": f"item_id item name {WHERE} status format structure tree_id {SIZES} file_id",
    "leaves": f"item_id position item {WHERE} {DESCRIPTION}",
    "tensors": f"item_id position item {WHERE} {DESCRIPTION}",
    "tree_tensors": f"tree_id position {DESCRIPTION.replace('stored_bytes', '')}",
    "tensor_values": f"""item_id position item {WHERE} keys path role name slot dtype digest nan_count inf_count
        zero_count min_value max_value mean rms layer pattern shape elements logical_bytes is_changed""",
    "role_sizes": f"item_id {WHERE} role tensor_count elements logical_bytes stored_bytes",
    "metrics": f"{WHERE} name value non_finite source",
    "documents": f"{WHERE} name json",
    "pointers": "source name kind experiment value checkpoint source_checkpoint",
    "labels": "run name value",
    "aliases": f"alias {WHERE}",
    "symlinks": "symlink target",
    "folders": "folder root owner file_count file_bytes disk_bytes",
    "problems": "location checkpoint_id checkpoint severity code message",
    "scans": """scan_id root started_at seconds status added changed unchanged removed checkpoint_count file_bytes scope
        is_lower_bound newly_read_bytes capacity_bytes free_bytes other_growth_bytes""",
    "run_history": "scan_id scanned_at run checkpoint_count file_bytes newly_read_bytes",
    "removed_checkpoints": "checkpoint run step file_bytes first_seen_at removed_at reason",
    "experiments": """experiment root name owner checkpoint_count file_bytes last_saved_at latest_checkpoint param_count
        latest_step state""",
    "settings": "experiment document name value",
    "curves": """experiment name point_count last_step last_value min_value min_step max_value max_step non_finite_step
        diverged_step""",
    "curve_points": "experiment name step value non_finite",
    "findings": "severity code location checkpoint run experiment last_good message first_seen_at checkpoint_id root",
    "trash": "location checkpoint root owner trashed_at file_bytes",
    "gaps": "location checkpoint_id code",
    "imports": "item_id item checkpoint name is_allowed obstacle checkpoint_id",
}

BASE = "lab/language/tinylm/base/6000"
OTHER = "lab/vision/cifar/convnet/2500"
ROWS = {
    ("index", "lab"): (0, VIEWS["scans"]),
    ("ls",): (0, VIEWS["runs"]),
    ("ls", f"{BASE}/.."): (0, VIEWS["checkpoints"]),
    ("show", BASE): (0, VIEWS["tensors"]),
    ("diff", BASE, OTHER): (1, "change item role slot name before after"),
    ("find", "--like", BASE): (0, "checkpoint"),
    ("du", "--by", "owner"): (0, "owner checkpoint_count file_bytes other_bytes"),
    ("check",): (1, "location checkpoint severity code message last_good run experiment first_seen_at"),
    ("compare", "--best", "loss:min"): (0, "experiment best_value best_step checkpoint checkpoint_value"),
    ("show", BASE, "--values"): (0, "keys digest nan_count inf_count zero_count min_value max_value mean rms"),
    ("diff", "--values", BASE, OTHER): (1, "change before after rms_change relative_change"),
    ("reclaim", "--keep-last", "1", "--older-than", "1s"): (0, "checkpoint reason file_bytes freed_bytes"),
}


@pytest.fixture(scope="module")
def indexed(module_ckptdb, lab):
    module_ckptdb.run("index", lab)
    return module_ckptdb


@pytest.fixture(autouse=True)
def beside_the_demo(monkeypatch, unpacked):
    monkeypatch.chdir(unpacked)


def options_of(program, command):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", program.run(command, "--help")))


@pytest.mark.parametrize("command", OPTIONS)
def test_a_command_keeps_its_options(indexed, command):
    assert {"--db", "--config", *OPTIONS[command].split()} <= options_of(indexed, command)


@pytest.mark.parametrize("command", PRUNE_OPTIONS)
def test_a_command_of_the_pruner_keeps_its_options(indexed, command):
    assert {"--db", *PRUNE_OPTIONS[command].split()} <= options_of(indexed.pruner(), command)


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_keeps_its_columns_in_order(indexed, view):
    header = indexed.run("query", f"SELECT * FROM {view} LIMIT 0", "--format", "csv").strip()
    columns = VIEWS[view].split()
    assert header.split(",")[: len(columns)] == columns


def test_every_view_is_listed(indexed):
    assert {row["name"] for row in indexed.json("query", "SELECT name FROM sqlite_schema WHERE type = 'view'")} == set(
        VIEWS
    )


def test_views_are_plain_sql(indexed):
    views = indexed.json("query", "SELECT sql FROM sqlite_schema WHERE type = 'view'")
    code = re.sub(r"--.*", "", "\n".join(row["sql"] for row in views))
    built_in = (
        "CAST coalesce iif instr length likelihood min nullif printf replace rtrim strftime substr sum trim typeof"
    )
    assert set(re.findall(r"(\w+)\(", code)) <= set(built_in.split())


@pytest.mark.parametrize("words", ROWS, ids=" ".join)
def test_a_command_keeps_its_fields_and_exit_code(indexed, words):
    exit_code, columns = ROWS[words]
    assert set(columns.split()) <= indexed.json(*words, codes=(exit_code,))[0].keys()


@pytest.mark.parametrize(
    "words, exit_code",
    [
        pytest.param(["diff", BASE, BASE], 0, id="no difference"),
        pytest.param(["find", "--name", "no-such-tensor"], 1, id="nothing found"),
        pytest.param(["ls", "--no-such-option"], 2, id="bad usage"),
    ],
)
def test_an_outcome_keeps_its_exit_code(indexed, words, exit_code):
    indexed.run(*words, codes=(exit_code,))


def test_a_partial_scan_exits_with_3_and_a_failed_one_with_2(ckptdb, scratch):
    ckptdb.run("index", BASE, scratch / "absent", codes=(3,))
    ckptdb.run("index", scratch / "absent", codes=(2,))


@pytest.mark.parametrize("kind, page", [("markdown", "docs/commands.md"), ("problems", "docs/problems.md")])
def test_a_generated_page_is_up_to_date(ckptdb, kind, page):
    assert ckptdb.run("generate", kind) == (TOP / page).read_text(), f"run: ckptdb generate {kind} > {page}"
