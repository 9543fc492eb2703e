"""Inputs as users have them: edited after the build, in Latin-1, through a pipe, or too large."""

import json
import os
import re
import shlex
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import pytest

from support import FIXTURES, PROGRAMS, WARPSIGHT, cuda_program, document, run, warpsight

STRIDED = """\
extern "C" __global__ void gather(const float* in, float* out) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = in[at * 32];
}
"""


def compiled(source, encoding="utf-8"):
    Path("k.cu").write_bytes(source.encode(encoding))
    run(cuda_program("nvcc"), "-cubin", "-lineinfo", "-arch=sm_90", "-o", "k.cubin", "k.cu", errors="replace")
    return "k.cubin"


def codes(doc):
    return {one["code"] for one in doc["diagnostics"]}


def warned_lines(doc):
    return {one["line"] for kernel in doc["kernels"] for one in kernel["findings"] if one["severity"] == "warning"}


def profiled(cubin):
    warpsight("profile", "--collect=time", "-o", "p.wsp", "--", PROGRAMS / "fake_program", cubin, "gather:100:9")
    return "p.wsp"


# What follows "warpsight: ", whether it silences uncoalesced-access, and whether it is said to be no rule.
COMMENTS = [
    ("ignore", True, False),
    ("ignore all", True, False),
    ("ignore, since the table is small", True, False),
    ("ignore because the table is small", True, False),
    ("ignore - the table is small", True, False),
    ("ignore Uncoalesced_Access", True, False),
    ("ignore[bank-conflict, uncoalesced-access]", True, False),
    ("ignore bank-conflict and uncoalesced-access as the table is small", True, False),
    ("IGNORE: uncoalesced-access", True, False),
    ("ignore bank_conflict", False, False),
    ("ignore[bank-conflict]", False, False),
    ("ignore(bank-conflict)", False, False),
    ("ignore: bank-conflict", False, False),
    ("ignore=bank-conflict", False, False),
    ("ignore Bank-Conflict", False, False),
    ("ignore, bank-conflict", False, False),
    ("ignore `bank-conflict`", False, False),
    ("ignore bankconflict", False, True),
    ("ignore, bankconflict", False, True),
    ("ignore bank conflict", False, True),
    ("ignore uncoalesed-access", False, True),
    ("ignore spills", False, True),
    ("ignored", False, True),
    ("ignore-next-line", False, True),
]


def test_a_comment_silences_only_what_it_names():
    kernel = "__global__ void k{}(const float* in, float* out) {{ out[threadIdx.x] = in[threadIdx.x * 32]; }}"
    lines = [f"{kernel.format(index)}  // warpsight: {text}" for index, (text, _, _) in enumerate(COMMENTS)]
    doc = document("inspect", compiled("\n".join(lines)))
    noted = {int(re.search(r"k\.cu:(\d+)", one["message"])[1]) for one in doc["diagnostics"]}
    found = [(text, line not in warned_lines(doc), line in noted) for line, (text, _, _) in enumerate(COMMENTS, 1)]
    assert found == COMMENTS


def test_a_source_that_changed_after_the_build_is_not_quoted():
    cubin = compiled(STRIDED)
    assert "in[at * 32]" in warpsight("inspect", cubin).stdout
    Path("k.cu").write_text("int a;\nint b;\nint wrong;  // warpsight: ignore\n" + STRIDED)
    for command in (["inspect", cubin], ["report", profiled(cubin)]):
        doc = document(*command)
        assert "source-changed" in codes(doc) and 3 in {one["line"] for one in doc["kernels"][0]["findings"]}
        shown = warpsight(*command, "--instructions").stdout
        assert "wrong" not in shown and "k.cu has changed since it was compiled" in shown


def test_only_a_change_that_can_move_lines_counts():
    cubin = compiled("\n" + STRIDED)
    for text, is_changed, warned in (
        ("\n" + STRIDED, False, {4}),
        ("\r\n" + STRIDED.replace("\n", "\r\n"), False, {4}),
        ("\n" + STRIDED.replace("32];", "32];  // warpsight: ignore"), False, set()),
        (STRIDED + "\n", True, {4}),
        ("\n" + STRIDED + "int more;\n", True, {4}),
    ):
        Path("k.cu").write_bytes(text.encode())
        os.utime("k.cu", (2e9, 2e9))
        doc = document("inspect", cubin)
        assert ("source-changed" in codes(doc), warned_lines(doc)) == (is_changed, warned), text


def test_the_old_side_of_a_comparison_is_expected_to_have_changed():
    silenced = STRIDED.replace("32];", "32];  // warpsight: ignore")
    Path(compiled(silenced)).rename("old.cubin")
    doc = document("compare", "old.cubin", compiled("// A new first line.\n" + silenced))
    assert (codes(doc), [one["verdict"] for one in doc["comparisons"]]) == (set(), ["same"])


def test_latin_1_gives_utf_8_in_every_format():
    cubin = compiled(STRIDED.replace("32];", "32];  // Größe"), "latin-1")
    profile = profiled(cubin)
    old = Path(cubin).rename(os.fsdecode("größe.cubin".encode("latin-1")))
    compiled(STRIDED.replace("32];", "32] + 1;  // Größe"), "latin-1")
    shared = ["text", "json", "csv", "markdown", "sarif", "html"]
    of_one = [*shared, "baseline", "gpuscout", "instcount", "instcount-json"]
    for command, forms in (
        (["inspect", cubin], of_one),
        (["report", profile], [*of_one, "chrome"]),
        (["compare", old, cubin], shared),
    ):
        for form in forms:
            # Reading the output as text fails on a byte that is not UTF-8.
            done = warpsight(*command, "--format", form, "--instructions", status=None, encoding="utf-8")
            assert done.returncode == 0 or form.startswith("instcount"), done.stderr
            assert form not in ("text", "markdown") or "// Gr\ufffd" in done.stdout


def test_every_command_reads_a_pipe(cubin):
    def in_bash(line):
        return run("bash", "-c", line.format(w=shlex.quote(str(WARPSIGHT)), cubin=cubin, profile=profile)).stdout

    def kernels(text):
        return [{key: one[key] for key in one if key != "origin"} for one in json.loads(text)["kernels"]]

    profile = FIXTURES / "version3.wsp"
    for line, file in (("{w} inspect FILE --format json", "{cubin}"), ("{w} report FILE --format json", "{profile}")):
        expected = kernels(in_bash(line.replace("FILE", file)))
        assert kernels(in_bash(line.replace("FILE", f"<(cat {file})"))) == expected
        assert kernels(in_bash(f"cat {file} | " + line.replace("FILE", "/dev/stdin"))) == expected
    both = json.loads(in_bash("{w} compare <({w} inspect {cubin} --format baseline) <(cat {cubin}) --format json"))
    assert [one["verdict"] for one in both["comparisons"]] == ["same"] * 3
    in_bash("mkfifo named; cat {cubin} > named & {w} instrument named -o piped; {w} instrument {cubin} -o plain")
    assert Path("piped").read_bytes() == Path("plain").read_bytes()
    assert "fill" in in_bash("{w} gpuscout -e <(cat {cubin}) --dry_run")
    assert re.search(r"/dev/fd/\d+ is empty", in_bash("{w} inspect <(true) 2>&1 || true"))


def test_a_pipe_that_a_binary_names_as_its_source_is_not_waited_for():
    cubin = compiled(STRIDED)
    Path("k.cu").unlink()
    os.mkfifo("k.cu")
    assert codes(document("inspect", cubin, timeout=60)) == {"no-source-text"}


def test_every_sarif_result_has_a_file_and_a_line():
    run("zstd", "-d", FIXTURES / "pairs.wsp.zst", "-o", "pairs.wsp")
    with closing(sqlite3.connect("pairs.wsp")) as database, database:
        database.executescript("UPDATE instructions SET location = NULL; DELETE FROM locations;")
        database.execute("UPDATE arguments SET text = './app' WHERE rowid = (SELECT min(rowid) FROM arguments)")
    log = json.loads(warpsight("report", "pairs.wsp", "--top=8", "--format", "sarif").stdout)
    places = [one["locations"][0]["physicalLocation"] for one in log["runs"][0]["results"]]
    assert places and all(one == {"artifactLocation": {"uri": "app"}, "region": {"startLine": 1}} for one in places)


@pytest.mark.parametrize("flags", [[], ["-G"]])
def test_padding_is_not_counted(nvcc, flags):
    cubin = nvcc(f"padding{len(flags)}.cubin", "-cubin", "-arch=sm_90", *flags)
    listing = run(cuda_program("nvdisasm"), "--print-code", cubin).stdout
    opcodes = re.findall(r"/\*[0-9a-f]{4}\*/\s+(.*?) ?;", listing.split(".text.fill:")[1].split(".section")[0])
    assert opcodes[-1] == "NOP"
    while opcodes[-1] == "NOP":
        opcodes.pop()
    listed, unlisted = (document("inspect", cubin, *more)["kernels"] for more in ([], ["--resources"]))
    assert [one["instruction_count"] for one in listed if one["name"] == "fill"] == [len(opcodes)]
    for kernel, resources in zip(listed, unlisted, strict=True):
        assert kernel["instruction_count"] == resources["instruction_count"]
        for parts in ("opcode_classes", "blocks"):
            assert sum(one["instruction_count"] for one in kernel[parts]) == kernel["instruction_count"]


def fatbin(kind, sm, payload):
    payload += b"\0" * (8 - len(payload) % 8)
    entry = struct.pack("<HHIQIIIIIIQQQ", kind, 0x101, 64, len(payload), 0, 0, 0, sm, 0, 0, 0x11, 0, 0) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry


def test_more_ptx_than_can_be_compiled_in_time_is_left_out_or_refused(cubin):
    text = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry only_ptx_{}() {{ ret; }}\n"
    ptx = b"".join(fatbin(1, 75, text.format(index).encode()) for index in range(1001))
    Path("ptx.fatbin").write_bytes(ptx)
    Path("both.fatbin").write_bytes(ptx + fatbin(2, 90, cubin.read_bytes()))
    no_ptxas = {"WARPSIGHT_PTXAS": "/missing"}
    shown = warpsight("inspect", "both.fatbin", env=no_ptxas).stdout
    assert "fill" in shown and "there is also code for sm_75" in shown and "ptxas" not in shown
    doc = document("inspect", "both.fatbin", env=no_ptxas)
    assert (doc["status"], codes(doc), len(doc["kernels"])) == ("partial", {"ptx-not-compiled"}, 3)
    assert "the limit for one run is 1000" in warpsight("inspect", "ptx.fatbin", env=no_ptxas, status=2).stderr
    for file in ("both.fatbin", "ptx.fatbin"):
        doc = document("inspect", file, "--kernel", "only_ptx_7")
        assert (doc["status"], [one["name"] for one in doc["kernels"]]) == ("complete", ["only_ptx_7"])
