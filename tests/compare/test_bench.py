"""`bench` with no GPU, on a program that only claims to launch kernels."""

import csv
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import PROGRAMS, WARPSIGHT, by_name, cuda_program, document, run, warpsight

FAKE = PROGRAMS / "fake_program"


@pytest.fixture
def fake(built):
    return lambda launches, version="plain": f"{FAKE} {built(version)} {launches}"


@pytest.fixture
def timed(checked):
    return lambda *arguments, **options: checked("bench", "--times-only", *arguments, **options)


def totals(doc):
    return [(one["verdict"], round(one["time_ratio"], 6)) for one in doc["comparisons"] if one["scope"] == "total"]


def statuses(doc):
    return [variant["status"] for variant in doc["variants"]]


def test_verdicts_come_from_interleaved_runs(fake, timed):
    commands = [
        f"echo {name} >>order; {fake(f'gather:{ns}:10')}" for name, ns in dict(a=1000, b=800, c=1005, d=1500).items()
    ]
    doc = timed(*commands)
    assert totals(doc) == [("faster", 0.8), ("same", 1.005), ("slower", 1.5)]
    assert doc["variants"][0]["samples_ns"] == [10_000] * 5
    assert "".join(Path("order").read_text().split()) == "abcddcba" * 3
    assert totals(timed(*commands[:2], "--tolerance", "25%")) == [("same", 0.8)]


def test_a_variant_that_fails_its_check_fails_however_fast(fake, timed):
    command = f"echo {{ns}} >{{dir}}/result; {fake('gather:{ns}:10')}"
    check = "echo {ns} >>checked; test $(cat {dir}/result) != 10 || { echo it is wrong; exit 3; }"
    doc = timed("-L", "ns", "1000,10,500", command, "--check", check, status=1)
    assert statuses(doc) == ["ok", "failed", "ok"] and totals(doc) == [("faster", 0.5)]
    assert doc["variants"][1]["reason"] == "its check exited with status 3\nit is wrong"
    assert Path("checked").read_text().split() == ["1000", "10", "500"]


def test_a_check_sees_its_own_variants_files_and_has_the_timeout(fake, timed):
    command = f"echo {{v}} >shared; {fake('gather:1000:10')}"
    assert statuses(timed("-L", "v", "a,b", command, "--check", "grep -q {v} shared")) == ["ok", "ok"]
    [variant] = timed(fake("gather:1000:10"), "--check", "exec sleep 100", "--timeout", "2", status=1)["variants"]
    assert "its check was still running" in variant["reason"]


def test_a_brief_of_many_variants_names_the_fastest(fake):
    times = ",".join(str(ns) for ns in range(2000, 1000, -10))
    arguments = ["--times-only", "--runs", 3, "-n", "é" * 150 + "{ns}", "-L", "ns", times, fake("gather:{ns}:10")]
    brief = warpsight("bench", *arguments, "--format", "brief").stdout
    assert len(brief) <= 6000 and brief.startswith(f"fastest: {'é' * 150}1010, 1.98x")


def test_warm_up_launches_are_left_out(fake, timed):
    commands = fake("gather:1000:20"), fake("gather:9000:4 gather:1000:16")
    assert totals(timed(*commands)) == [("same", 1)]
    assert totals(timed(*commands, "--warmup", "0")) == [("slower", 2.6)]


def test_the_run_is_the_unit(fake, timed):
    """Each run is steady over many launches, and the runs disagree."""
    changing = f"echo >>runs; {fake('gather:$((900 + $(wc -l <runs) % 2 * 250)):500')}"
    doc = timed(fake("gather:1000:500"), changing, "--max-time", "500ms")
    [comparison] = doc["comparisons"]
    assert comparison["verdict"] == "undecided" and "undecided" in [one["code"] for one in doc["diagnostics"]]


def test_all_matching_kernels_are_timed_together(fake, timed):
    apart, fused = fake("gather:1000:10 smooth:3000:10"), fake("smooth:3000:10")
    doc = timed(apart, fused)
    assert totals(doc) == [("faster", 0.75)]
    assert [(one["kernel"], one["verdict"]) for one in doc["comparisons"][1:]] == [
        ("gather", "removed"),
        ("smooth", "same"),
    ]
    assert doc["comparisons"][0]["changes"] == [{"metric": "launches", "old": 20, "new": 10, "explains": True}]
    assert totals(timed(apart, fused, "--kernel", "smooth")) == [("same", 1)]
    assert "nearest names are: smooth" in warpsight("bench", apart, fused, "--kernel", "smoth", status=2).stderr


def test_a_sweep_sets_up_each_variant_once_before_any_run(fake, timed):
    setup = "echo setup >>log; echo $(({A} * {B})) >{dir}/ns"
    doc = timed(
        "-L", "A", "100,200", "-L", "B", "1,3", "--setup", setup, f"echo run >>log; {fake('gather:$(cat {dir}/ns):5')}"
    )
    assert [variant["parameters"] for variant in doc["variants"]] == [
        {"A": a, "B": b} for a in ("100", "200") for b in ("1", "3")
    ]
    assert [ratio for _, ratio in totals(doc)] == [3, 2, 6]
    assert Path("log").read_text().split() == ["setup"] * 4 + ["run"] * 24
    assert "identical-code" in [one["code"] for one in doc["diagnostics"]]


def test_a_parameter_multiplies_only_the_commands_that_use_it(fake):
    commands = fake("gather:100:5"), fake("gather:{NS}:5")
    table = warpsight(
        "bench", "--times-only", "-L", "NS", "50,200", "-n", "old", "-n", "new", *commands, "--format", "csv"
    )
    rows = [
        (row["variant"], row["parameter_NS"], row["time_ratio"]) for row in csv.DictReader(table.stdout.splitlines())
    ]
    assert rows == [("old", "", ""), ("new NS=50", "50", "0.5"), ("new NS=200", "200", "2")]


def test_an_overwritten_program_is_caught(built, timed):
    setup = f"mkdir -p build; cp {built('plain').parent.parent}/{{V}}/90.bin 'build/my app'"
    built("spilling")
    doc = timed("-L", "V", "plain,spilling", "--setup", setup, f"cd build && {FAKE} 'my app' smooth:100:5", status=1)
    assert statuses(doc) == ["failed", "ok"]
    assert "build/my app was overwritten" in doc["variants"][0]["reason"]
    timed("--setup", "echo $$ >app", *[f"cat app; {FAKE} {built('plain')} smooth:100:5"] * 2)


def test_failed_variants_are_shown_and_the_others_go_on(fake, timed):
    good = fake("gather:1000:5")
    late = f"echo >>runs; {good}; test $(wc -l <runs) -lt 3"
    commands = [good, good, f"{good}; echo wrong sum; exit 3", "true", late, "exec sleep 60", fake("gather:500:5")]
    setups = [word for setup in ["echo no such target >&2; exit 2"] + ["true"] * 6 for word in ("--setup", setup)]
    doc = timed(*setups, *commands, "--timeout", "2", status=1)
    assert statuses(doc) == ["failed", "ok", "failed", "failed", "failed", "failed", "ok"]
    causes = ["no such target", "", "wrong sum", "launched no kernel", "status 1", "still running", ""]
    assert all(cause in variant.get("reason", "") for cause, variant in zip(causes, doc["variants"], strict=True))
    assert (totals(doc), doc["status"]) == ([("faster", 0.5)], "partial")


def test_the_reason_and_the_gate(fake, checked):
    old, slower, faster = fake("smooth:1000:5"), fake("smooth:2000:5", "spilling"), fake("smooth:500:5", "spilling")
    doc = checked("bench", old, slower, faster, "--fail-on", "regression,time>+50%", status=1)
    assert {failure["variant"] for failure in doc["gate"]["failures"]} == {slower}
    first, second = ([one["metric"] for one in each["changes"] if one["explains"]] for each in doc["comparisons"])
    assert "spill_load_bytes" in first and second == []
    [table] = doc["tables"]
    assert table["rows"][0]["values"] == {old: 5000, slower: 10_000, faster: 2500}


def test_keep(built):
    run(cuda_program("nvcc"), "-fatbin", "-arch=sm_90", "-o", "app", built("plain").parent / "kernels.cu")
    command = f"test -f {{dir}}/app && {FAKE} {built('plain')} gather:100:5"
    text = warpsight("bench", "--keep", "my 100%p", "-n", "one", "--setup", "cp app {dir}", command).stdout
    assert "own output" not in text and Path("my 100%p/bench.txt").read_text() == text
    folder = Path("my 100%p/1-one")
    assert ".entry gather" in (folder / "code.ptx").read_text()
    assert "LDG" in (folder / "code.sass").read_text() and "LDG" in (folder / "report.txt").read_text()
    assert by_name(document("report", folder / "profile.wsp"))["gather"]["launches"] == 5


def test_an_interrupt_gives_the_runs_so_far(fake):
    waits = f"echo >>runs; test $(wc -l <runs) -lt 4 || {{ touch waiting; exec sleep 60; }}; {fake('gather:500:5')}"
    command = [WARPSIGHT, "bench", "--format", "json", fake("gather:1000:5"), waits]
    # A job that a shell starts in the background inherits an ignored SIGINT.
    interruptible = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(interruptible, stdout=subprocess.PIPE, start_new_session=True) as bench:
        while not Path("waiting").exists() and bench.poll() is None:
            time.sleep(0.02)
        os.killpg(bench.pid, signal.SIGINT)
        doc = json.load(bench.stdout)
    assert (doc["status"], len(doc["variants"][1]["samples_ns"]), bench.returncode) == (
        "partial",
        2,
        128 + signal.SIGINT,
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["-L", "N", "1,2", "true"], "no command or set-up has {N}"),
        (["-L", "dir", "1,2", "{dir}"], "already has a meaning"),
        (["-s", "a", "-s", "b", "true"], "--setup once"),
        (["-n", "a", "true", "true"], "--name once"),
        (["--max-time", "soon", "true"], "--max-time"),
        (["--fail-on", "slow", "true"], "--fail-on takes"),
        (["-o", "missing/out", "true"], "missing"),
        ([" "], "empty"),
    ],
)
def test_bad_usage_is_refused_before_any_work(arguments, complaint):
    assert complaint in warpsight("bench", *arguments, status=2).stderr
