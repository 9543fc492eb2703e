"""`warpsight instcount` on a recorded CUDA run, and reading reports in instcount's formats."""

import json
import re
from pathlib import Path

import pytest

from support import by_name, document, warpsight

LOOP = [
    "(W)     mov (8|M0)   r5.0<1>:ud  r0.0<1;1,0>:ud",
    "        mov (16|M0)  r9.0<1>:f   r7.0<8;8,1>:d",
    "(f0.0)  while (16|M0)            -16",
    "(W)     send.ts (8|M0) null r127 null 0x0 0x02000010 {EOT,@1} // wr:1+0, rd:0; end of thread",
]
SPARSE = {
    "kernel_name": "k",
    "runs": 1,
    "collected_runs": 1,
    "asm": [{"offset": at, "asm": "nop"} for at in range(4000)],
    "invocations": [{"run_num": 0, "is_collected": 1, "tiles": [{"results": []}] * 4000}],
}


def listing(trips, lanes=True):
    counts = [(4, 32), (trips, 12 * trips), (trips, 9 * trips), (4, 32)]
    rows = zip(counts, LOOP, strict=True)
    return "".join(
        f"[{one:5}{f'|{on:6}' * lanes}] 0x{16 * at:06x} : {text}\n" for at, ((one, on), text) in enumerate(rows)
    )


def counts_of(kernel, lanes="lanes_on"):
    return [(one["offset"], one["warps"], one[lanes]) for one in kernel["instructions"]]


def counted_in(*arguments):
    kernels = document("report", *arguments, "--instructions")["kernels"]
    return sorted(
        (one["name"], one["launches"], counts_of(one)) for one in kernels if "warps" in one["instructions"][0]
    )


@pytest.mark.parametrize(("flags", "form"), [([], "instcount"), (["--json-output"], "instcount-json")])
def test_reading_what_was_written_gives_the_same_counts(replay, suite_profile, flags, form):
    expected = counted_in(suite_profile)
    done = warpsight("instcount", *flags, "--exclude-kernel", "hold_stream", *replay("suite"))
    Path("printed").write_text(done.stderr)
    warpsight("report", suite_profile, "--format", form, "-o", "written")
    assert len(expected) > 10 and counted_in("printed") == counted_in("written") == expected
    if flags:
        kernel = json.loads(done.stderr)["kernels"][0]
        assert list(kernel) == ["kernel_name", "runs", "id", "results_num", "asm", "collected_runs", "invocations"]


def test_tiles_add_up_and_lanes_can_be_left_out(replay, suite_profile):
    name, launches, counts = counted_in(suite_profile)[0]
    chosen = ["--kernel", f"id:{by_name(document('report', suite_profile))[name]['id']}"]
    printed = warpsight("instcount", "--per-tile-collection", "--disable-simd", *chosen, *replay("suite")).stderr
    tiles = re.findall(r"^--- Tile #(\d+) of (\d+) collected$", printed, re.MULTILINE)
    assert len(tiles) > 1 and tiles == [(str(tile), str(len(tiles))) for tile in range(len(tiles))]
    assert not re.search(r"^\[ *\d+\|", printed, re.MULTILINE)
    Path("printed").write_text(printed)
    assert counted_in("printed") == [(name, launches, [(offset, warps, 0) for offset, warps, _ in counts])]


def test_failures_are_its_own():
    assert "takes a program" in warpsight("instcount", "--json-output", status=125).stderr
    assert "nothing was measured" in warpsight("instcount", "true", "--help", status=125).stderr


@pytest.mark.parametrize("heading", ["=== GEMM (runs 4 times, collected 2 times)", "=== GEMM(runs 4 times) ==="])
def test_intels_text_among_the_programs_output(heading):
    text = f"[app] starting\n{heading}\n///  Basic block #0\n{listing(400)}\n[app] done\n"
    Path("r é.txt").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    [kernel] = document("report", "r é.txt", "--instructions")["kernels"]
    assert counts_of(kernel) == [(0, 4, 32), (16, 400, 4800), (32, 400, 3600), (48, 4, 32)]
    assert (kernel["name"], kernel["launches"], kernel["simd_width"], len(kernel["loops"])) == ("GEMM", 4, 16, 1)
    assert kernel["collected"]["counts"]["launches"] == (2 if "collected" in heading else 4)
    assert "type-conversion" in [one["rule"] for one in kernel["findings"]]


def test_tiles_that_intel_prints_twice_count_once():
    tiles = "".join(f"--- Tile #{tile} of 2 collected\n{listing(100 + tile)}" for tile in (0, 1))
    Path("r.txt").write_text(
        "=== k (runs 1 times)\n" + "".join(f"--- Tile #{tile} of 2 collected\n{tiles}" for tile in (0, 1))
    )
    assert counted_in("r.txt")[0][2][1] == (16, 201, 12 * 201)


def test_intels_json_with_a_bare_backslash():
    source = {"file": "C:@src@k.cl", "line": 7, "column": 1, "function": "k"}
    results = [
        {"instruction_counter": 5, "simd_active_lane_counter": 40, "bbl_id": 0, "offset": 16 * at} for at in range(4)
    ]
    runs = [{"run_num": run, "is_collected": run % 2, "tiles": [{"results": results}]} for run in range(4)]
    asm = [{"offset": 16 * at, "asm": text, "source": source} for at, text in enumerate(LOOP)]
    kernels = [{"kernel_name": "k", "runs": 4, "asm": asm, "collected_runs": 2, "invocations": runs}]
    text = json.dumps({"app_name": "app", "kernels": kernels}).replace(":@src@", ":\\src\\")
    Path("r.json").write_text(f"starting\n{text}\ndone\n")
    [kernel] = document("report", "r.json", "--instructions")["kernels"]
    assert counts_of(kernel)[0] == (0, 10, 80) and kernel["instructions"][0]["file"] == "C:\\src\\k.cl"
    assert [one["launch"] for one in kernel["slices"]] == [2, 4]


def test_json_that_another_tool_saved_again():
    Path("r.txt").write_text(f"=== k (runs 2 times)\n{listing(100)}")
    written = warpsight("report", "r.txt", "--format", "instcount-json").stdout
    turned = json.loads(written, parse_int=float, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    Path("r é.json").write_bytes(b"\xef\xbb\xbf" + json.dumps(turned, indent=2).replace("\n", "\r\n").encode())
    assert counted_in("r é.json") == counted_in("r.txt")


def test_compare_reads_them():
    for name, trips in (("old.txt", 100), ("new.txt", 400)):
        Path(name).write_text(f"=== k (runs 2 times)\n{listing(trips)}")
    [comparison] = document("compare", "old.txt", "new.txt")["comparisons"]
    [change] = [one for one in comparison["changes"] if one["metric"] == "warps"]
    assert (change["old"], change["new"]) == ((8 + 200) / 2, (8 + 800) / 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("=== k (runs 1 times)\n", "no instructions"),
        ("=== k (runs 1 times)\n[ 1] 0x000010 : nop\n[ 1] 0x000000 : nop\n", "out of order"),
        ('{"app_name":"a","kernels":[{"kernel_name":"k"', "parse error"),
        ('{"app_name":"a","kernels":' + "[" * 100_000, "nested"),
        (json.dumps({"app_name": "a", "kernels": [SPARSE]}), "counts"),
    ],
    ids=["empty", "disordered", "cut", "deep", "sparse"],
)
def test_a_damaged_report_is_refused(text, cause):
    Path("r.txt").write_text(text)
    assert cause in warpsight("report", "r.txt", status=2).stderr
