"""Names inside a binary or a profile are only text: no command writes anywhere but where it was told to."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import PROGRAMS, cuda_program, run, warpsight

FORMATS = ["text", "json", "csv", "html", "markdown", "sarif", "baseline", "gpuscout"]
# From any folder that a command uses, this stays inside the test's own, where all changes are seen.
UPWARD = "../../../escaped"


@pytest.fixture
def writes(tmp_path, monkeypatch):
    """Runs a command deep inside the test's folder, and gives the files outside the cache that it made or changed."""
    deep = tmp_path / "1/2/3"
    folders = {name: deep / name.lower() for name in ("TMPDIR", "HOME", "WARPSIGHT_CACHE_DIR")}
    for folder in [*folders.values(), deep / "work"]:
        folder.mkdir(parents=True)
    monkeypatch.chdir(deep / "work")

    def state():
        files = [path for path in tmp_path.rglob("*") if not path.is_relative_to(folders["WARPSIGHT_CACHE_DIR"])]
        return {(os.path.relpath(path), path.is_dir() or path.stat().st_mtime_ns) for path in files}

    def go(*arguments, **options):
        before = state()
        go.done = warpsight(*arguments, env=folders, **options)
        return {name for name, _ in state() ^ before}

    return go


@pytest.fixture
def hostile_cubin(writes, tmp_path):
    """Its kernel, and its source files, are named by paths."""
    placeholder = "k" * len(UPWARD)
    Path("k.cu").write_text(
        f'extern "C" __global__ void {placeholder}(float* out) {{\n#line 10 "{UPWARD}.cu"\nout[threadIdx.x] = 1;\n'
        f'#line 20 "{tmp_path}/absolute.cu"\nout[threadIdx.x * 64] *= 0.1; }}\n'
    )
    run(cuda_program("nvcc"), "-cubin", "-lineinfo", "-arch=sm_90", "-o", "k.cubin", "k.cu")
    Path("k.cubin").write_bytes(Path("k.cubin").read_bytes().replace(placeholder.encode(), UPWARD.encode()))
    return Path("k.cubin")


def test_names_in_a_binary(writes, hostile_cubin, tmp_path):
    content = hostile_cubin.read_bytes()
    names = f"{UPWARD}.o/\n{tmp_path}/absolute.o/\n".encode()
    members = [("//", names), ("/0", content), (f"/{len(UPWARD) + 4}", content)]
    archive = [f"{name:48}{len(part):<10}`\n".encode() + part + b"\n" * (len(part) % 2) for name, part in members]
    Path("k.a").write_bytes(b"!<arch>\n" + b"".join(archive))
    for form in FORMATS:
        assert writes("inspect", "k.a", "--format", form, "-o", form) == {form}
    assert writes("inspect", "k.a", "--instructions") == set()
    assert "escaped.cu" in writes.done.stdout and "absolute.cu" in writes.done.stdout
    assert writes("compare", "k.a", "k.cubin", "--format=html", "-o", "both") == {"both"}
    assert writes("instrument", "k.cubin", "-o", "twin", "--map", "map") == {"twin", "map"}
    assert writes("gpuscout", "-e", "k.a", "--dry_run", "-j") == {"tmp-gpuscout", "tmp-gpuscout/result-k.a.json"}
    launches = f"{PROGRAMS / 'fake_program'} k.cubin {UPWARD}:100:9"
    kept = writes("bench", "--runs=2", "--keep", "kept", launches, launches + "0")
    assert any(name.endswith("code.sass") for name in kept)
    assert all(Path(name).parts[0] == "kept" for name in kept)


@pytest.mark.parametrize("absolute", [False, True])
def test_names_in_a_profile(writes, replay, tmp_path, absolute):
    prefix = f"{tmp_path}/absolute" if absolute else UPWARD
    named = {"kernels": ["id", "name", "display_name"], "sources": ["file"], "locations": ["file", "function"]}
    named |= {"arguments": ["text"], "span_names": ["text"], "devices": ["name"]}
    warpsight("profile", "-o", "p.wsp", "--", *replay("forbidden"))
    with closing(sqlite3.connect("p.wsp")) as database, database:
        for table, columns in named.items():
            for column in columns:
                database.execute(f"UPDATE {table} SET {column} = ? || {column}", [prefix])
    for form in [*FORMATS, "instcount", "instcount-json", "perfetto", "chrome"]:
        assert writes("report", "p.wsp", "--format", form, "-o", form) == {form}
    assert prefix in Path("json").read_text()
    assert writes("compare", "p.wsp", "p.wsp", "--format=html", "-o", "both") == {"both"}


def test_names_in_a_run(writes, hostile_cubin):
    program = [PROGRAMS / "fake_program", hostile_cubin, f"{UPWARD}:100:9"]
    assert writes("profile", "--collect=time", "--", *program) == {"warpsight.1.wsp"}
    assert "escaped" in writes.done.stderr
    assert writes("profile", "--collect=time", "-o", "p", "--save-records", "r", "--", *program) == {"p", "r"}
