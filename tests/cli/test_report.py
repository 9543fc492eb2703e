"""`report`, and the formats that it shares with `inspect`."""

import csv
import io
import json
import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest

from support import BUILD, EXAMPLE, FIXTURES, ROOT, by_name, document, run, warpsight


def table(*arguments):
    return list(csv.DictReader(io.StringIO(warpsight(*arguments, "--format", "csv").stdout, newline="")))


def edited(profile, statement, *values):
    shutil.copy(profile, "edited.wsp")
    with closing(sqlite3.connect("edited.wsp")) as database, database:
        database.execute(statement, values)
    return "edited.wsp"


def test_documents_follow_the_schema(suite_profile, nvcc, replay):
    schema = json.loads((ROOT / "docs/schema.json").read_text())
    # Readers ignore unknown keys, but every key that we write must be described.
    for part in [schema, *schema["$defs"].values()]:
        if "properties" in part:
            part["additionalProperties"] = False
    ptx = nvcc("lines.ptx", "-ptx", "-lineinfo", "-arch=compute_80")
    warpsight("profile", "-o", "sliced.wsp", "--per-launch", "--per-sm", "--", *replay("ranges"))
    warpsight("profile", "-o", "warps.wsp", "--collect", "warps", "--", *replay("warps"))
    profiles = (suite_profile, "sliced.wsp", "warps.wsp", FIXTURES / "version3.wsp")
    reports = [["report", profile, "--instructions"] for profile in profiles]
    for name in ["program_training", "roles"]:
        run("zstd", "-dq", FIXTURES / f"{name}.wsp.zst", "-o", f"{name}.wsp")
        reports += [["report", f"{name}.wsp", "--by", by] for by in ["op", "range"]]
    for arguments in (*reports, ["inspect", ptx, "--instructions"], ["doctor"]):
        jsonschema.validate(document(*arguments), schema)


def test_rollups_are_sums_of_the_instructions(suite_profile):
    for kernel in document("report", suite_profile, "--instructions")["kernels"]:
        for measure in ("warps", "lanes", "lanes_on"):
            sums = {name: Counter() for name in ("block", "class", "line", "loop")}
            for one in kernel["instructions"]:
                sums["block"][one["block"]] += one[measure]
                sums["class"][one["class"]] += one[measure]
                sums["line"][one["file"], one["line"]] += one[measure]
                loop = one.get("loop")
                while loop is not None:
                    sums["loop"][loop] += one[measure]
                    loop = kernel["loops"][loop].get("parent")
            assert dict(enumerate(block[measure] for block in kernel["blocks"])) == sums["block"]
            assert dict(enumerate(loop[measure] for loop in kernel["loops"])) == sums["loop"]
            assert {one["class"]: one[measure] for one in kernel["opcode_classes"]} == sums["class"]
            assert {(one["file"], one["line"]): one[measure] for one in kernel["lines"]} == sums["line"]
            assert kernel["totals"][measure] == sums["block"].total()


def test_all_formats_give_the_same_figures(suite_profile):
    chosen = ["report", suite_profile, "--kernel", "collatz"]
    [kernel] = document(*chosen, "--instructions")["kernels"]
    [row] = table(*chosen)
    assert (int(row["median_ns"]), int(row["lanes"])) == (kernel["time"]["median_ns"], kernel["totals"]["lanes"])
    rows = table(*chosen, "--instructions")
    texts = [f"@{row['guard']} {row['text']}" if row["guard"] else row["text"] for row in rows]
    assert texts == [one["text"] for one in kernel["instructions"]]
    for grouping, key in (("block", "blocks"), ("loop", "loops"), ("line", "lines"), ("class", "opcode_classes")):
        assert [int(row["warps"]) for row in table(*chosen, "--by", grouping)] == [one["warps"] for one in kernel[key]]
    listed = [
        line.split() for line in warpsight(*chosen, "--instructions").stdout.splitlines() if line.startswith("  0x")
    ]
    assert [line[1:3] for line in listed] == [
        [f"{one['warps']:,}", f"{one['lanes']:,}"] for one in kernel["instructions"]
    ]


def test_the_longest_running_come_first_and_the_rest_are_counted(suite_profile):
    times = [kernel["estimated_total_ns"] for kernel in document("report", suite_profile)["kernels"]]
    assert times == sorted(times, reverse=True)
    assert "and 7 more kernels" in warpsight("report", suite_profile).stdout
    assert document("report", suite_profile, "--top", 2)["kernels_omitted"] == 15


def test_a_profile_opens_whole_with_no_cuda_and_no_source(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", "installed")
    Path("installed").rename("moved")
    command = ["env", "-i", "moved/bin/warpsight", "report", EXAMPLE, "--instructions"]
    assert "sum += damped(values[neighbours[edge]]);" in run(*command).stdout
    first, second = (run(*command, "--format", "json").stdout for _ in range(2))
    gather = json.loads(first)["kernels"][0]
    assert first == second
    assert (gather["launches"], gather["instructions"][0]["lanes"]) == (20, 2**20)
    # Every 50th of 2^20 nodes has 200 neighbours and the rest 4, and each neighbour takes one square root.
    edges = 4 * 2**20 + 196 * len(range(0, 2**20, 50))
    assert sum(one["lanes"] for one in gather["instructions"] if one["text"].startswith("MUFU.RSQ")) == edges


def test_the_newest_profile_here_is_the_default(suite_profile):
    assert "no profile" in warpsight("report", status=2).stderr
    shutil.copy(suite_profile, "z.wsp")
    os.utime("z.wsp", (1, 1))
    shutil.copy(EXAMPLE, "a.wsp")
    assert "gemm" not in by_name(document("report"))


def test_users_text_stays_text():
    name = '=cmd|"a,b"\n\x1b[2J'
    profile = edited(EXAMPLE, "UPDATE kernels SET display_name = ?", name)
    assert table("report", profile)[0]["kernel"] == "'" + name
    assert document("report", profile)["kernels"][0]["display_name"] == name
    assert "\x1b" not in warpsight("report", profile).stdout


def test_source_as_windows_saves_it():
    clean = warpsight("report", EXAMPLE, "--instructions").stdout
    statement = "UPDATE sources SET text = char(65279) || replace(text, char(10), char(13, 10))"
    assert warpsight("report", edited(EXAMPLE, statement), "--instructions").stdout == clean


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda whole: "missing.wsp", "cannot read missing.wsp"),
        (lambda whole: written(b""), "bad.wsp is empty"),
        (lambda whole: written(b"text"), "bad.wsp is not a warpsight profile"),
        (lambda whole: written(whole.read_bytes()[:-10]), "bad.wsp is truncated"),
        (lambda whole: edited(whole, "PRAGMA application_id = 1"), "edited.wsp is not a warpsight profile"),
        (lambda whole: edited(whole, "PRAGMA user_version = 99"), "edited.wsp has format version 99"),
        (lambda whole: edited(whole, "PRAGMA user_version = 2"), "format version 2, which no release wrote"),
        (lambda whole: edited(whole, "DELETE FROM locations"), "edited.wsp is corrupt"),
        (lambda whole: edited(whole, "DROP TABLE times"), "edited.wsp is corrupt"),
    ],
)
def test_a_bad_profile_gets_one_line_and_status_2(make, message):
    done = warpsight("report", make(EXAMPLE), status=2)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1


def written(contents):
    Path("bad.wsp").write_bytes(contents)
    return "bad.wsp"
