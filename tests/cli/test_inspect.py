"""`inspect`, with cuobjdump, ptxas and nvdisasm as the oracles."""

import re
import shutil
import struct
from pathlib import Path

import pytest

from support import PROGRAMS, ROOT, by_name, cuda_program, document, run, warpsight

NAMES = {"fill", "_Z5scaleILi64EEvPf", "_Z5scaleILi256EEvPf"}
EVERY_ARCH = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_120", "sm_121"]


def resources(doc):
    keys = ("registers", "stack_bytes", "static_shared_bytes")
    return {(one["arch"], one["name"], *(one["resources"].get(key) for key in keys)) for one in doc["kernels"]}


def resources_by_cuobjdump(path):
    found = set()
    pattern = r"arch = (sm_\w+)|Function (\S+):\n\s+REG:(\d+) STACK:(\w+) SHARED:(\d+) .*CONSTANT\[0\]"
    for match in re.finditer(pattern, run(cuda_program("cuobjdump"), "-res-usage", path).stdout):
        if match[1]:
            arch = match[1]
        else:
            found.add((arch, match[2], int(match[3]), int(match[4]) if match[4].isdigit() else None, int(match[5])))
    return found


def for_targets(*targets):
    return [f"-gencode=arch=compute_{target[3:]},code={target}" for target in targets]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("program", []),
        ("library.so", ["-shared", "-Xcompiler", "-fPIC"]),
        ("object.o", ["-c"]),
        ("unlinked.o", ["-dc"]),
        ("separate_program", ["-rdc=true"]),
        ("archive.a", ["-lib"]),
        ("lz4.fatbin", ["-fatbin", "-Xfatbin", "-compress-all", "--compress-mode=speed"]),
        ("zstd.fatbin", ["-fatbin", "-Xfatbin", "-compress-all", "--compress-mode=size"]),
    ],
)
def test_every_container_agrees_with_cuobjdump(nvcc, name, flags):
    path = nvcc(name, *flags, *for_targets("sm_80", "sm_90"))
    doc = document("inspect", path)
    assert resources(doc) == resources_by_cuobjdump(path)
    assert len(doc["kernels"]) == 2 * len(NAMES)
    assert all(kernel["opcode_classes"] for kernel in doc["kernels"])


def test_every_architecture_is_listed(nvcc):
    path = nvcc("all.fatbin", "-fatbin", "-lineinfo", *for_targets(*EVERY_ARCH))
    doc = document("inspect", path, "--instructions", "--kernel", "fill")
    assert sorted(kernel["arch"] for kernel in doc["kernels"]) == sorted(EVERY_ARCH)
    for kernel in doc["kernels"]:
        assert {one["line"] for one in kernel["instructions"] if one["text"].split()[-1] != "EXIT"} <= {13, 14, 15}
        assert {loop["line"] for loop in kernel["loops"]} == {14}
    text = warpsight("inspect", path).stdout
    assert "sm_121" in text.splitlines()[1] and "also code for sm_75, sm_80" in text
    assert {one["arch"] for one in document("inspect", "--arch", "sm_90", path)["kernels"]} == {"sm_90", "sm_90a"}


def test_the_older_elf_abi(cubin):
    image = bytearray(cubin.read_bytes())
    image[7:9] = b"\x33\x07"
    struct.pack_into("<I", image, 48, 0x5A055A)
    Path("old.cubin").write_bytes(image)
    assert resources(document("inspect", "old.cubin")) == resources(document("inspect", cubin))


@pytest.mark.parametrize("library", ["libcurand.so", "libcusparse.so", "libcublasLt.so"])
def test_cudas_libraries_agree_with_cuobjdump(library):
    path = Path(cuda_program("nvcc")).resolve().parent.parent / "lib64" / library
    if not path.exists():
        pytest.skip(f"{library} is not installed")
    ours, theirs = resources(document("inspect", "--resources", path)), resources_by_cuobjdump(path)
    assert theirs - ours == set()
    # cuobjdump looks only in .nv_fatbin.
    assert len(ours) > len(theirs) or library != "libcublasLt.so"


def test_modules_in_data_sections_are_found(nvcc, cubin):
    run("zstd", "-q", "-o", "packed", nvcc("80.cubin", "-cubin", "-arch=sm_80"))
    blobs = ["packed", cubin, nvcc("75.fatbin", "-fatbin", *for_targets("sm_75"))]
    Path("data.s").write_text(".section .rodata\n" + "".join(f'.byte 1\n.incbin "{blob}"\n' for blob in blobs))
    run("as", "data.s", "-o", "data.o")
    found = {(kernel["arch"], kernel["name"]) for kernel in document("inspect", "--resources", "data.o")["kernels"]}
    assert found == {(arch, name) for arch in ("sm_75", "sm_80", "sm_90") for name in NAMES}


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_spills_agree_with_ptxas(arch):
    source = ROOT / "tests/gpu/programs/shapes_of_code.cu"
    log = run(cuda_program("nvcc"), "-cubin", f"-arch={arch}", "-Xptxas", "-v", "-o", "out.cubin", source).stderr
    spills = re.findall(r"properties for (\w+)\n.*, (\d+) bytes spill stores, (\d+) bytes spill loads", log)
    expected = {name: (int(stores), int(loads)) for name, stores, loads in spills}
    kernels = by_name(document("inspect", "--resources", "out.cubin"))
    for name in ("all_registers", "full_register_file", "jump_table"):
        ours = kernels[name]["resources"]
        assert (ours["spill_store_bytes"], ours["spill_load_bytes"]) == expected[name]
    assert expected["all_registers"] > (0, 0)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_lines_and_inline_chains_agree_with_nvdisasm(arch):
    path = PROGRAMS / f"shapes_of_code.{arch}.cubin"
    expected, chain, fresh = {}, [], True
    for line in run(cuda_program("nvdisasm"), "--print-code", "--print-line-info-inline", path).stdout.splitlines():
        if match := re.match(r"\.text\.(\S+):", line):
            kernel = match[1]
        elif match := re.search(r'//## File "(.*?)", line (\d+)', line):
            chain, fresh = [*([] if fresh else chain), (Path(match[1]).name, int(match[2]))], False
        elif match := re.match(r"\s+/\*([0-9a-f]+)\*/", line):
            expected[kernel, int(match[1], 16)], fresh = chain, True
    compared = 0
    for kernel in document("inspect", "--instructions", path)["kernels"]:
        for one in kernel["instructions"]:
            ours = [(Path(frame["file"]).name, frame["line"]) for frame in one.get("inline_stack", [one])]
            theirs = expected[kernel["name"], one["offset"]]
            assert ours == theirs, (kernel["name"], one)
            compared += len(ours) > 1
    assert compared > 100


def test_a_library_line_is_reported_at_the_users_call(cubin):
    [kernel] = document("inspect", cubin, "--instructions", "--kernel", "scale<64>")["kernels"]
    [inlined] = [one for one in kernel["instructions"] if one["text"].startswith("FFMA")]
    assert [(frame["line"], frame["function"]) for frame in inlined["inline_stack"]] == [(2, "twice"), (7, "scale")]
    assert inlined["line"] == 2
    [kernel] = document("inspect", cubin, "--lines", "kernels.cu:2", "--kernel", "scale<64>", "--library-path", "*.cu")[
        "kernels"
    ]
    assert [one["line"] for one in kernel["instructions"]] == [7]


def test_ptx_is_listed_and_compiled_where_it_stands_alone(nvcc):
    both = nvcc("both.fatbin", "-fatbin", "-arch=sm_80")
    doc = document("inspect", both)
    assert [(one["arch"], set(one["kernels"]), one["compiled"]) for one in doc["ptx"]] == [("compute_80", NAMES, False)]
    for arguments, arch in (([nvcc("alone", "-arch=compute_80")], "sm_80"), ([both, "--arch", "sm_90"], "sm_90")):
        kernels = document("inspect", *arguments)["kernels"]
        assert {(one["name"], one["arch"], one["compiled_from_ptx"]) for one in kernels} == {
            (name, arch, True) for name in NAMES
        }
        assert "(from PTX)" in warpsight("inspect", *arguments).stdout


def test_ptx_as_windows_saves_it(nvcc):
    clean = nvcc("kernels.ptx", "-ptx", "-arch=compute_80")
    saved = f'\ufeff// é\n{clean.read_text()}.file 9 "é.cu"\n'.replace("ret;", "\xa0ret;")
    Path("noyau é.ptx").write_bytes(saved.replace("\n", "\r\n").encode())
    assert resources(document("inspect", "noyau é.ptx")) == resources(document("inspect", clean))


def test_without_lineinfo_it_says_what_that_would_add(nvcc):
    assert "-lineinfo adds the file, line" in warpsight("inspect", nvcc("80.cubin", "-cubin", "-arch=sm_80")).stdout


def test_without_nvdisasm_resources_still_come(cubin):
    doc = document("inspect", cubin, env={"WARPSIGHT_NVDISASM": "/missing"})
    assert (doc["status"], [one["code"] for one in doc["diagnostics"]]) == ("partial", ["no-nvdisasm"])
    assert resources(doc) == resources(document("inspect", cubin))


def test_a_corrupt_cache_is_only_a_miss(cubin, tmp_path):
    cache = {"WARPSIGHT_CACHE_DIR": tmp_path / "cache"}
    first = warpsight("inspect", cubin, "--instructions", env=cache).stdout
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-5])
    assert entries and warpsight("inspect", cubin, "--instructions", env=cache).stdout == first


@pytest.mark.parametrize(
    ("pattern", "shown"),
    [
        (["--kernel", "scale"], {"scale<64>", "scale<256>"}),
        (["--kernel", "f*"], {"fill"}),
        (["--kernel", "regex:256.*float"], {"scale<256>"}),
        (["--kernel", "fill", "--kernel", "scale<64>"], {"fill", "scale<64>"}),
        (["--exclude-kernel", "scale"], {"fill"}),
    ],
)
def test_choosing_kernels(cubin, pattern, shown):
    assert {
        kernel["display_name"] for kernel in document("inspect", *pattern, cubin, "--resources")["kernels"]
    } == shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "cannot read missing: No such file"),
        (["empty"], "empty is empty"),
        (["."], ". is a folder"),
        (["notes.txt"], "notes.txt: not an executable, library"),
        (["true"], "true holds no CUDA code"),
        (["half.cubin"], "half.cubin: truncated"),
        (["half.fatbin"], "half.fatbin: truncated"),
        (["half.a"], ".o: truncated"),
        (["half_program"], "half_program: truncated"),
        (["bad.ptx"], "bad.ptx: ptxas cannot compile"),
        (["whole.cubin", "--kernel", "scael"], "no kernel matches 'scael'; the nearest names are: scale"),
        (["whole.cubin", "--kernel", "regex:("], "not a valid regular expression"),
        (["whole.cubin", "--arch", "sm_80"], "there is sm_90"),
        (["whole.cubin", "--arch", "hopper"], "--arch takes a name such as"),
        (["whole.cubin", "--lines", "kernels.cu"], "--lines takes FILE:FIRST-LAST"),
        (["whole.cubin", "--format", "yaml"], "yaml"),
        (["whole.cubin", "-o", "whole.cubin"], "whole.cubin is an input"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(nvcc, cubin, arguments, message):
    Path("empty").touch()
    Path("notes.txt").write_text("not code\n")
    Path("bad.ptx").write_text(".version 7.0\n.target sm_80\n.entry k() { nonsense; }\n")
    shutil.copy(shutil.which("true"), "true")
    shutil.copy(cubin, "whole.cubin")
    wholes = {"half.cubin": cubin, "half.fatbin": nvcc("both.fatbin", "-fatbin", "-arch=sm_80")}
    wholes |= {"half.a": nvcc("plain.a", "-lib"), "half_program": PROGRAMS / "neighbours"}
    for name, whole in wholes.items():
        Path(name).write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    done = warpsight("inspect", *arguments, status=2)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1 and done.stdout == ""
