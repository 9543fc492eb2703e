"""Each rule, on each case of tests/pairs by name: from the code alone, and from a recorded run."""

import functools
import re
import statistics
import tempfile

import pytest

from support import BUILD, FIXTURES, ROOT, document, run

# bench/ is on the path once `support` is imported.
import advice as scoring  # isort: skip
import whole_programs  # isort: skip

SETS = ["given", "first", "second"]
SOURCES = "".join(path.read_text() for path in sorted((ROOT / "tests/pairs").rglob("*.cuh")))
PLANTED = sorted({(rule, name) for name, rule in re.findall(r"// HERE (\w+) ([a-z0-9-]+)", SOURCES)})
SOUND = [(name, "fixed") for _, name in PLANTED]
SOUND += [(name, "good") for name in sorted(set(re.findall(r"(\w+)_good\(", SOURCES)))]
# These faults are not in that architecture's code, or are not found there.
UNSEEN = {("sm_120", "register_spill"), ("sm_120", "quadrature")}
# Their gains are known to be far off.
MISJUDGED = {"goertzel", "histogram", "neurons", "polar"}


@functools.cache
def inspected(arch):
    cases = scoring.read_cases(BUILD, SETS, ["inspect", str(BUILD / "programs" / scoring.BINARIES[arch])])
    return {case.name: case for case in cases}


@functools.cache
def measured():
    with tempfile.TemporaryDirectory() as folder:
        run("zstd", "-d", FIXTURES / "pairs.wsp.zst", "-o", f"{folder}/pairs.wsp")
        return {case.name: case for case in scoring.read_cases(BUILD, SETS, ["report", f"{folder}/pairs.wsp"])}


def test_every_rule_has_a_case_and_a_section():
    rules = {path.stem.replace("_", "-") for path in (ROOT / "src/analysis/rules").glob("*.cc")}
    of_kernels = {rule for rule, _ in PLANTED}
    in_ranges = "".join(path.read_text() for path in (ROOT / "bench/pairs").glob("*.*"))
    others = (
        {case.rule for case in whole_programs.CASES}
        | set(re.findall(r'"\w+ (\w+-[\w-]+)"', in_ranges))
        | set(re.findall(r'"(\w+-[\w-]+)"[,)]', in_ranges))
        | {"debug-build"}
    )
    assert rules == of_kernels | others
    assert of_kernels <= set(document("inspect", BUILD / "programs/pairs.sm_80.cubin", "--top", 1)["rules"])
    assert rules <= set(re.findall(r"^## (\S+)$", (ROOT / "docs/rules.md").read_text(), re.MULTILINE))


@pytest.mark.parametrize("arch", scoring.BINARIES)
@pytest.mark.parametrize(("rule", "name"), [case for case in PLANTED if case[0] not in scoring.OF_THE_LAUNCH])
def test_fault_is_found_on_its_line(rule, name, arch):
    found = inspected(arch)[name].finding()
    assert (found or {}).get("rule") == (None if (arch, name) in UNSEEN else rule)


@pytest.mark.parametrize(("name", "role"), SOUND)
def test_sound_kernel_has_no_warning(name, role):
    runs = [measured()] if name in measured() else []
    if (name, role) == ("wants_shared", "fixed"):
        # It is the textbook's tiled product, with one result a thread, and its next step is worth 3x.
        [warning] = scoring.warnings_of(runs.pop()[name].kernels[role])
        assert warning.startswith("small-tile ")
    for cases in [*map(inspected, scoring.BINARIES), *runs]:
        assert scoring.warnings_of(cases[name].kernels[role]) == []


@pytest.mark.parametrize(("rule", "name"), [case for case in PLANTED if case[0] != "deadlock-risk"])
def test_measured_fault_ranks_first_with_a_fair_gain(rule, name):
    case = measured()[name]
    assert case.kernels["planted"]["findings"][0]["rule"] == rule
    assert (1 / 1.6 < case.estimated() / case.measured() < 1.6) != (name in MISJUDGED)


def test_gains_and_verdicts_over_all_pairs():
    pairs = [case for case in measured().values() if "planted" in case.kernels]
    assert statistics.median(abs(case.estimated() / case.measured() - 1) for case in pairs) <= 0.1
    bounds = [measured()[name].kernels["fixed"]["bound"] for name in ("scalar_loads", "divergence", "atomic_in_loop")]
    assert bounds == ["memory", "arithmetic", "launch"]
