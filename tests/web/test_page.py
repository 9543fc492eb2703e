"""Makes reports from runs that were recorded on a GPU, and has web/tests read them: as data, and in a browser."""

import json
import re
import shutil
import sqlite3

import pytest
from known_values import OPCODES, ZERO_LOADS

from support import FIXTURES, PROGRAMS, ROOT, cuda_program, run, warpsight

STORED = sorted(path.name.removesuffix(".wsp.zst") for path in FIXTURES.glob("*.wsp.zst"))
RECORDED = sorted(path.stem for path in FIXTURES.glob("*.records") if path.stem != "example_tools")
MARKUP = '</script><img src="x" onerror="alert(1)"><b>é'
BANKS = """\
extern __device__ float far_away(float);
__global__ void transpose(const float* in, float* out) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = in[threadIdx.x * 64 + threadIdx.y];
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = far_away(tile[threadIdx.x][threadIdx.y]);
}
"""
FAR_AWAY = "__device__ __noinline__ float far_away(float x) { return x * x + __sinf(x); }\n"


def replay(name):
    return [PROGRAMS / "replay_agent", FIXTURES / f"{name}.records"]


def record(name, folder, *options):
    """With the source text from this checkout, since the place where it was compiled is gone."""
    path = folder / f"{name}.wsp"
    warpsight("profile", "-o", path, "--exclude-kernel", "hold_stream", *options, "--", *replay(name))
    with sqlite3.connect(path) as database:
        for (file,) in database.execute("SELECT DISTINCT file FROM locations WHERE file LIKE '/tmp/warpsight/%'"):
            if (source := ROOT / file.removeprefix("/tmp/warpsight/")).exists():
                database.execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", (file, source.read_text()))
    return path


def with_markup(folder):
    path = shutil.copy(ROOT / "examples/neighbours.wsp", folder / "markup.wsp")
    with sqlite3.connect(path) as database:
        database.execute("UPDATE kernels SET name = ?1 || name, display_name = ?1 || display_name", (MARKUP,))
        database.execute("UPDATE arguments SET text = ?", (MARKUP,))
        file = MARKUP.replace("/", "")
        database.execute("UPDATE locations SET file = ? WHERE file LIKE '%neighbours.cu'", (file,))
        database.execute("DELETE FROM sources")
        database.execute("INSERT INTO sources VALUES (?, ?)", (file, "\ufeff" + f"{MARKUP}\r\n" * 60))
    return path


def ptx_by_nvdisasm(cubin):
    """The line of PTX that each instruction comes from, by function."""
    texts, functions, text = {}, {}, ""
    for line in run(cuda_program("nvdisasm"), "--print-code", "--print-line-info-ptx", cubin).stdout.splitlines():
        if function := re.match(r"\.text\.(\S+):", line):
            lines = functions[function[1]] = []
        elif place := re.search(r'//## File "(.*)", line (\d+)', line):
            if place[1] not in texts:
                dump = run("readelf", "--hex-dump", place[1], cubin).stdout
                digits = "".join(row[13:48] for row in dump.splitlines() if row.startswith("  0x"))
                texts[place[1]] = bytes.fromhex(digits).decode().split("\0")
            text = texts[place[1]][int(place[2]) - 1].strip()
        elif re.match(r"\s+/\*[0-9a-f]{4,}\*/", line):
            lines.append(text)
    return functions


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """NAME.html, and beside each NAME.json from the same command."""
    folder = tmp_path_factory.mktemp("pages é")

    def write(name, *arguments, for_json=("--instructions",)):
        warpsight(*arguments, "--format", "html", "-o", folder / f"{name}.html", cwd=folder)
        warpsight(*arguments, *for_json, "--format", "json", "-o", folder / f"{name}.json", cwd=folder)

    for name in RECORDED:
        write(name, "report", record(name, folder))
    write("example_tools", "report", record("example_tools", folder, "--tool", OPCODES, "--tool", ZERO_LOADS))
    for name in STORED:
        run("zstd", "-dq", FIXTURES / f"{name}.wsp.zst", "-o", folder / f"{name}.wsp")
        write(name, "report", f"{name}.wsp")
    write("unrelated", "compare", ROOT / "examples/neighbours.wsp", "stalls.wsp", for_json=())
    write("training", "report", "program_training.wsp", for_json=("--by=op",))
    write("steps", "compare", "program_training.wsp", "program_training_fixed.wsp", for_json=())
    write("old", "report", FIXTURES / "version3.wsp")
    write("markup", "report", with_markup(folder))

    (folder / "far.cu").write_text(FAR_AWAY)
    for name, source in {"banks": BANKS, "padded": BANKS.replace("[32][32]", "[32][33]")}.items():
        (folder / f"{name}.cu").write_text(source)
        linking = ["-arch=sm_90", "-lineinfo", "-rdc=true", "-dlink", "-cubin", "-o", f"{name}.cubin"]
        run(cuda_program("nvcc"), *linking, f"{name}.cu", "far.cu", cwd=folder)
    write("banks", "inspect", "banks.cubin", "--block", "32,32")
    write("shapes", "inspect", PROGRAMS / "shapes_of_code.sm_120.cubin")
    write("resources", "inspect", "--resources", "banks.cubin", for_json=())
    for name, cubin in {"banks": folder / "banks.cubin", "shapes": PROGRAMS / "shapes_of_code.sm_120.cubin"}.items():
        (folder / f"{name}.ptx.json").write_text(json.dumps(ptx_by_nvdisasm(cubin)))

    write("compare", "compare", "banks.cubin", "padded.cubin", for_json=())
    commands = [" ".join(f"'{word}'" for word in replay(name)) for name in ("suite", "stalls")]
    write("bench", "bench", "--runs", 6, "--times-only", "-n", "first", "-n", MARKUP, *commands, for_json=())
    return folder


@pytest.mark.parametrize("tests", ["data", "browser", "figures", "layout"])
def test_page(pages, tests):
    file = ROOT / f"web/tests/{tests}.test.mjs"
    variables = {"PAGES": pages, "MARKUP": MARKUP, "FIXTURES": " ".join([*STORED, *RECORDED, "old"])}
    done = run("node", "--test-reporter=spec", file, env=variables, status=None, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_same_profile_gives_the_same_bytes(pages):
    again = warpsight("report", pages / "memory.wsp", "--format", "html").stdout
    assert again == (pages / "memory.html").read_text()
