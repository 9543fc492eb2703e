"""`--format brief`."""

import shlex
import shutil
import sqlite3

import pytest

from support import EXAMPLE, FIXTURES, PROGRAMS, document, run, warpsight


def brief(*arguments):
    text = warpsight(*arguments, "--format", "brief").stdout
    assert len(text) <= 6000
    return text


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.wsp.zst")), ids=lambda path: path.name)
def test_it_has_the_top_kernel_a_fix_and_a_command_that_works(fixture):
    run("zstd", "-dq", fixture, "-o", "it's here.wsp")
    text, report = brief("report", "it's here.wsp"), document("report", "it's here.wsp", "--top", 10)
    assert report["kernels"][0]["display_name"][:60] in text
    owners = [*report["kernels"], report.get("program", {})]
    warnings = [one for owner in owners for one in owner.get("findings", []) if one["severity"] == "warning"]
    assert ("fix 1: " in text) == bool(warnings) == any(one["fix"] in text for one in warnings)
    assert not warnings or "Nothing is left" not in text
    warpsight(*shlex.split(text.splitlines()[-1])[2:])


def test_it_says_when_nothing_is_left_and_only_then():
    run("zstd", "-dq", FIXTURES / "pairs.wsp.zst", "-o", "pairs.wsp")
    assert "Nothing is left to gain" in brief("report", "pairs.wsp", "--kernel", "scalar_loads_fixed")
    assert "far from its limit" in brief("report", EXAMPLE, "--kernel", "gather", "--rule", "bank-conflict")
    assert "Only a profile can tell" in brief(
        "inspect", PROGRAMS / "pairs.sm_80.cubin", "--kernel", "scalar_loads_fixed"
    )


def test_long_names_and_many_notes_do_not_lengthen_it():
    with sqlite3.connect(shutil.copy(EXAMPLE, "long.wsp")) as database:
        database.execute("UPDATE kernels SET name = name || ?1, display_name = display_name || ?1", ("é" * 9000,))
        notes = [(number, "note", f"{number} {'ü' * 900}") for number in range(100, 400)]
        database.executemany("INSERT INTO diagnostics VALUES (?, ?, ?)", notes)
    assert "divergent-branch at neighbours.cu:12" in brief("report", "long.wsp")
    brief("compare", "long.wsp", EXAMPLE)


def test_profile_prints_it_as_its_summary():
    replay = [PROGRAMS / "replay_agent", FIXTURES / "suite.records"]
    said = warpsight("profile", "--format", "brief", "-o", "run.wsp", "--", *replay).stderr
    assert brief("report", "run.wsp") in said and len(said) <= 6000
