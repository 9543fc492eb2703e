"""Timelines and traces, from a run that was recorded on a GPU."""

import shutil
import sqlite3
import struct
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import spreads
from traces import chrome_events, perfetto_events

from support import EXAMPLE, by_name, document, warpsight


@pytest.fixture(scope="module")
def shapes(tmp_path_factory, replay):
    path = tmp_path_factory.mktemp("timelines") / "shapes.wsp"
    warpsight("profile", "-o", path, "--mark", spreads.MARK, "--", *replay("warps"))
    return path


def events_of(profile, kind, *options):
    warpsight("report", profile, "--format", kind, "-o", "trace", *options)
    return {"perfetto": perfetto_events, "chrome": chrome_events}[kind](Path("trace"))


def test_planted_shapes_are_found(shapes):
    report = document("report", shapes)
    spreads.check_shapes(by_name(report))
    assert report["status"] == "complete"


def test_the_text_names_a_tail_and_an_imbalance_and_lists_each_sm(shapes):
    even, with_tail, imbalanced = (
        warpsight("report", shapes, "--kernel", name, "--by", "sm").stdout
        for name in ("even", "with_tail", "imbalanced")
    )
    assert [("tail: " in text, "imbalance: " in text) for text in (even, with_tail, imbalanced)] == [
        (False, False),
        (True, False),
        (True, True),
    ]
    assert even.count(" MHz") == 132 and "last wave is only 3% full" in with_tail


@pytest.mark.parametrize("kind", ["perfetto", "chrome"])
def test_a_trace_has_each_warp_inside_its_launch(shapes, kind):
    events = events_of(shapes, kind)
    launches = {event.name: event for event in events if event.track[-1].startswith("stream")}
    warps = [event for event in events if "block" in event.arguments]
    assert Counter(warp.name for warp in warps) == {
        "even": 8 * 132,
        "with_tail": 4 * 136,
        "imbalanced": 4 * 132,
        "self_aware": 120,
        "in_steps": 8,
    }
    assert all(launches[warp.name].start <= warp.start < warp.end <= launches[warp.name].end for warp in warps)
    assert all(warp.track[-2].startswith("SM ") and warp.track[-1].startswith("slot ") for warp in warps)
    assert [event.name for event in events].count(spreads.MARK) == 80
    assert sorted(event.arguments["bytes"] for event in events if event.name == "copy to host") == [4, 480]
    assert {event.name for event in events_of(shapes, kind, "--kernel", "even")} == {"even", "copy to host"}


def marks_file(process, start_ns):
    """As detail/mark_data.h describes it: one warp of 50 us on SM 3, with one range."""
    texts = b"".join(struct.pack("<I", len(text)) + text for text in (b"own", b"a GPU", b"load"))
    warp = struct.pack("<4Q4I", 0, start_ns, start_ns + 50_000, 99_000, 0, 3, 1, 0)
    inside = struct.pack("<5Q2I", start_ns + 1000, start_ns + 2000, 1980, 0, 0, 0, 0)
    return struct.pack("<8s4I5Q", b"WSMARKS1", process, 0, 132, 64, 0, 0, 1, 1, 1) + texts + warp + inside


def test_the_programs_own_marks_are_put_inside_their_launch(shapes, replay):
    [(process, start_ns)] = spreads.query(shapes, "SELECT process, max(start_ns) FROM timelines")
    Path("1.marks").write_bytes(marks_file(process, start_ns + 300_000))
    Path("2.marks").write_bytes(b"WSMARKS1 and no more")
    script = '"$@"; cp 1.marks 2.marks "$WARPSIGHT_MARKS_DIR"'
    done = warpsight("profile", "-o", "own.wsp", "--collect", "time", "--", "sh", "-c", script, "sh", *replay("warps"))
    events = events_of("own.wsp", "chrome")
    [launch] = [event for event in events if event.name == "in_steps" and event.track[-1].startswith("stream")]
    [load] = [event for event in events if event.name == "load"]
    assert launch.start < load.start < load.end < launch.end and load.track[-2:] == ("SM 3", "slot 1")
    assert "marks are left out: the file of marks is cut short" in done.stderr


def test_a_mark_that_is_nowhere_is_named(replay):
    assert (
        "--mark other.cu:7 is in no kernel"
        in warpsight("profile", "--mark", "other.cu:7", "--", *replay("warps")).stderr
    )


def test_a_profile_with_no_timeline_gives_no_trace(tmp_path):
    with closing(sqlite3.connect(shutil.copy(EXAMPLE, "bare.wsp"))) as database:
        database.executescript("DELETE FROM spans")
    done = warpsight("report", "bare.wsp", "--format", "perfetto", "-o", "trace", status=2)
    assert "no timeline" in done.stderr and not (tmp_path / "trace").exists()
