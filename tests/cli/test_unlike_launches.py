"""Kernels whose launches differ, or that are launched once, from recordings and from profiles of format 3."""

import csv
import shlex
import sqlite3

import pytest
from unlike_launches import CHECKS, check_launch_from_gpu

from support import FIXTURES, by_name, document, run, warpsight


@pytest.fixture
def recorded(replay):
    def profile(name):
        done = warpsight("profile", "-o", "a run.wsp", "--", *replay(name))
        return done.stderr, document("report", "a run.wsp", "--instructions")

    return profile


@pytest.mark.parametrize("way", CHECKS)
def test_figures_are_right(recorded, way):
    CHECKS[way](recorded(f"unlike_{way}")[1])


def test_launches_from_the_gpu_are_said_to_be_missing(recorded):
    check_launch_from_gpu(recorded("launch_from_gpu")[1])


def test_the_summary_shows_classes_only_where_they_differ(recorded):
    assert "its launches differ" in recorded("unlike_sizes")[0]
    assert "its launches differ" not in recorded("unlike_once")[0]


def test_the_summary_ends_with_the_command_that_gives_the_rest(recorded, replay):
    command = recorded("unlike_search")[0].splitlines()[-1].split(": ", 1)[1]
    expected = ["warpsight", "profile", "--rerun", "-o", "a run.wsp", "--", *map(str, replay("unlike_search"))]
    assert shlex.split(command) == expected
    assert "--rerun" not in recorded("unlike_sizes")[0]


def test_no_verdict_rests_on_the_counts_of_other_launches(recorded):
    recorded("unlike_sizes")
    with sqlite3.connect("a run.wsp") as database:
        database.execute("UPDATE classes SET counted_launches = 0 WHERE class = 0")
        database.execute("DELETE FROM class_counts WHERE class = 0")
    for kernel in document("report", "a run.wsp")["kernels"]:
        assert "bound" not in kernel and "roofline" not in kernel and "launches differ" in kernel["no_verdict"]


def of_format_3(way):
    run("zstd", "-qd", FIXTURES / f"version3_{way}.wsp.zst", "-o", "old.wsp")
    assert sqlite3.connect("old.wsp").execute("PRAGMA user_version").fetchone() == (3,)
    return by_name(document("report", "old.wsp", "--instructions"))


@pytest.mark.parametrize("way", ["sizes", "search"])
def test_format_3_keeps_its_counts_and_loses_the_verdicts_that_they_cannot_support(way):
    kernels = of_format_3(way)
    stored = sqlite3.connect("old.wsp").execute(
        "SELECT name, sum(lanes) FROM instructions JOIN kernels USING (kernel) GROUP BY 1"
    )
    assert {name: kernel["totals"]["lanes"] for name, kernel in kernels.items()} == dict(stored)
    for kernel in kernels.values():
        assert "bound" not in kernel and "roofline" not in kernel and "launches differ" in kernel["no_verdict"]
        assert not any("estimated_speedup" in one for one in kernel["findings"])


def test_format_3_judges_no_dependent_launch_by_its_wait():
    kernels = of_format_3("dependent")
    assert "bound" in kernels["lead"] and "its wait" in kernels["follow"]["no_verdict"]


@pytest.mark.parametrize("form", ["wsp", "json"])
def test_a_comparison_times_a_shape_by_its_launches_that_matter(recorded, form):
    large = by_name(recorded("unlike_sizes")[1])["seldom_large"]["classes"][0]["time"]["median_ns"]
    warpsight("report", "a run.wsp", "--format", "json", "-o", "a run.json")
    compared = warpsight("compare", "a run.wsp", f"a run.{form}", "--kernel", "seldom_large", "--format", "csv").stdout
    assert [float(row["time_ns"]) for row in csv.DictReader(compared.splitlines())] == [large, large]
