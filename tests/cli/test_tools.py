"""`profile --tool`, on runs that were recorded with these tools on a GPU."""

import csv
import io
import json
import shutil

import jsonschema
import known_values as known
import pytest

from support import BUILD, PROGRAMS, ROOT, by_name, document, run, warpsight

RULE = "zero-loads/mostly-zero"


@pytest.fixture(scope="module")
def examples(tmp_path_factory, replay):
    """Their profile, with both built outside the tree against the installed package."""
    folder = tmp_path_factory.mktemp("tools")
    run("cmake", "--install", BUILD, "--component", "headers", "--prefix", folder / "installed")
    source = shutil.copytree(ROOT / "examples/tools", folder / "source é")
    run("cmake", "-GNinja", "-S", source, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={folder / 'installed'}")
    run("cmake", "--build", folder / "build")
    tools = ["--tool", "libopcodes.so", "--tool", "libzero_loads.so"]
    warpsight("profile", "-o", folder / "run.wsp", *tools, "--", *replay("example_tools"), cwd=folder / "build")
    return folder / "run.wsp"


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    library = tmp_path_factory.mktemp("c") / "in_c.so"
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden"]
    run("cc", *flags, "-I", ROOT / "include", ROOT / "tests/tools/in_c.c", "-o", library)
    return library


def shown(profile, form, *options):
    return warpsight("report", profile, "--format", form, *options).stdout


def rows(profile, *options):
    return list(csv.DictReader(io.StringIO(shown(profile, "csv", "--kernel", "loads", *options))))


def test_the_examples_give_the_answers_worked_out_by_hand(examples):
    report = document("report", examples, "--instructions")
    jsonschema.validate(report, json.loads((ROOT / "docs/schema.json").read_text()))
    known.check_opcodes(by_name(report))
    known.check_zero_loads(by_name(report))
    assert all(len(path.read_text().splitlines()) < 80 for path in (ROOT / "examples/tools").glob("*.cc"))


def test_every_kind_of_probe(replay):
    warpsight("profile", "--tool", known.EVERY_PROBE, "--", *replay("every_probe"), env={"WITH_TIMES": 1})
    known.check_every_probe(by_name(document("report")))


def from_outside(tool, command):
    """Each kernel, with the figures of a built-in tool that is also loaded as a user's library."""
    warpsight("profile", "--exclude-kernel", "hold_stream", f"--tool={PROGRAMS}/liboutside_{tool}.so", "--", *command)
    kernels = document("report", "--instructions")["kernels"]
    assert kernels
    return [(kernel, known.figures(kernel, "outside")) for kernel in kernels]


@pytest.mark.parametrize(
    ("tool", "run_name", "columns"),
    [
        ("Counts", "shapes_of_code", "warps lanes lanes_on taken divergent"),
        ("Memory", "memory", "sectors ideal_sectors wavefronts ideal_wavefronts lane_stride lanes_per_address"),
    ],
)
def test_a_built_in_tool_gives_the_same_from_outside(replay, tool, run_name, columns):
    seen = set()
    for kernel, figures in from_outside(tool, replay(run_name)):
        for name in columns.split():
            inside = {one["offset"]: one[name] for one in kernel["instructions"] if name in one}
            outside = {one["offset"]: one["value"] for one in figures.get(name, {}).get("instructions", [])}
            assert outside == pytest.approx(inside, rel=1e-4 if name == "lanes_per_address" else 0, abs=0), name
            seen |= {name} if inside else set()
    assert seen == set(columns.split())


def test_the_warps_tool_gives_the_same_from_outside(replay):
    for kernel, figures in from_outside("Warps", replay("warps")):
        [launch] = kernel["timelines"]
        for name in ("waves", "tail", "idle", "imbalance", "achieved_occupancy"):
            assert figures[name]["value"] == pytest.approx(kernel["spread"][name], rel=1e-4)
        assert figures["slowest_block"]["value"] == launch["slowest_block"]
        assert all(figures[f"sm{one['sm']}.busy_ns"]["value"] == one["busy_ns"] for one in launch["sms"])


def test_every_format_shows_columns_totals_and_findings(examples):
    for form in ("text", "markdown"):
        text = shown(examples, form).replace("\\", "")
        assert all(part in text for part in ("768 of 1,536 (50.0%)", "57,600", RULE))
    assert "zeros 768 of 1,536" in shown(examples, "text", "--instructions")
    [kernel] = [row for row in csv.DictReader(io.StringIO(shown(examples, "csv"))) if row["kernel"] == "loads"]
    assert (float(kernel["zero-loads:zeros"]), kernel["opcodes:LDS"], kernel["opcodes:FFMA"]) == (5.5 / 12.5, "576", "")
    lines = {int(row["line"]): row["zero-loads:zeros"] for row in rows(examples, "--by", "line")}
    assert (lines[known.line_of("wide")], lines[known.line_of("all zero")]) == ("0.25", "1")
    assert {row["class"]: row["zero-loads:zeros"] for row in rows(examples, "--by", "class")}["shared_memory"] == "0.5"
    assert sum(row["zero-loads:zeros"] != "" for row in rows(examples, "--instructions")) == 4 + 6
    [sarif] = json.loads(shown(examples, "sarif"))["runs"]
    assert RULE in [result["ruleId"] for result in sarif["results"]]
    assert known.figures(by_name(sarif["properties"])["looping"], "opcodes")["FFMA"]["value"] == 57_600


def test_a_tools_rule_can_be_ignored_or_fail_a_build(examples):
    assert RULE not in shown(examples, "text", "--ignore", RULE)
    warpsight("report", examples, "--fail-on", RULE, status=1)
    warpsight("report", examples, "--fail-on", RULE, "--kernel", "looping")
    assert "was not run" in warpsight("report", examples, "--fail-on", "other/rule", status=2).stderr


def test_the_figures_of_a_jobs_ranks_add_up(replay):
    tools = ["--tool", known.OPCODES, "--tool", known.ZERO_LOADS]
    for rank in (0, 1):
        warpsight(
            "profile", "-o", "%r.wsp", *tools, "--", *replay("example_tools"), env={"RANK": rank, "WORLD_SIZE": 2}
        )
    kernels = by_name(document("report", "0.wsp", "1.wsp"))
    known.check_zero_loads(kernels)
    assert known.figures(kernels["looping"], "opcodes")["FFMA"]["value"] == 2 * 57_600


def test_a_tool_in_c_chooses_a_kernel_and_its_names_stay_text(in_c, replay):
    done = warpsight("profile", "-o", "c.wsp", "--tool", in_c, "--", *replay("example_tools"))
    assert "\033" not in done.stderr
    assert "tools" not in by_name(document("report", "c.wsp"))["looping"]
    assert rows("c.wsp")[0]['in-c:=<b>"threads", é|\033'] == str(known.THREADS * known.LAUNCHES)


def test_a_probe_that_the_twin_lacked_is_missing_and_not_zero(replay):
    warpsight("profile", "--tool", known.ZERO_LOADS, "--", *replay("every_probe"))
    kernel = by_name(document("report"))["loads"]
    assert "tools" not in kernel
    assert kernel["collected"]["tool:zero-loads"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("version", "version 3 of the tool interface"),
        ("name", "'In C'"),
        ("start", "no licence"),
        ("launches", "--rerun"),
    ],
)
def test_a_tool_that_cannot_start_keeps_the_program_from_running(in_c, fault, cause):
    done = warpsight("profile", "--tool", in_c, "--", "echo", "ran", env={"FAULT": fault}, status=125)
    assert cause in done.stderr
    assert done.stdout == ""


def test_what_is_no_tool_is_refused(in_c):
    for libraries, cause in (
        (["absent.so"], "cannot be loaded"),
        ([ROOT / "README.md"], "cannot be loaded"),
        ([BUILD / "lib/warpsight/libwarpsight_cuda_agent.so"], "it is no tool"),
        ([in_c, in_c], "two tools are named in-c"),
    ):
        assert cause in warpsight("profile", *(f"--tool={one}" for one in libraries), "--", "true", status=125).stderr


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("kind", "99 is no kind of probe"),
        ("instruction", "names instruction 1048576"),
        ("times", "with_times"),
        ("access", "an access that"),
        ("register", "not among the reads"),
        ("number", "no number"),
        ("late", "outside plan"),
        ("null", "null pointer"),
        ("exception", "out of ideas"),
    ],
)
def test_a_tool_that_fails_is_named_and_the_profile_is_kept(in_c, replay, fault, cause):
    tool = known.EVERY_PROBE if fault == "exception" else in_c
    faults = {"FAULT": fault, "COMPLAINT": cause}
    done = warpsight("profile", "--tool", tool, "--", *replay("example_tools"), env=faults, status=125)
    assert done.stderr.splitlines()[-1].startswith("warpsight: the tool ")
    assert cause in done.stderr.splitlines()[-1]
    report = document("report")
    assert report["status"] == "partial"
    assert by_name(report)["loads"]["collected"]["counts"]["status"] == "exact"
