"""Findings: on the pairs, against arithmetic and ncu, and in each format."""

import csv
import json
from collections import Counter
from pathlib import Path

import jsonschema
import pytest

from support import EXAMPLE, FIXTURES, ROOT, by_name, cuda_program, document, run, warpsight

FAULTY = """\
template <class T>
__device__ T column(const T* table, int k) {
  return table[threadIdx.x * 1024 + k];
}
template <class T>
__global__ void sum_rows(const T* __restrict__ table, T* __restrict__ out) {
  T sum = 0;
#pragma unroll 2
  for (int k = 0; k < 1024; k += 8) sum += column(table, k);
  out[threadIdx.x + blockIdx.x * blockDim.x] = sum;
}
template __global__ void sum_rows<int>(const int*, int*);
template __global__ void sum_rows<float>(const float*, float*);
"""
# The same in C and in Python, for x below 32.
INDICES = [
    "x",
    "x+1",
    "2*x",
    "33*x",
    "32*x",
    "x/2",
    "x%8*32",
    "x/3*64+x%3",
    "(x^5)*4",
    "(x*40)%1024",
    "(x&7)<<6|x>>3",
    "1000-x*8",
]


def compiled(source, arch="sm_90", name="k.cu"):
    Path(name).write_bytes(source.encode())
    run(cuda_program("nvcc"), "-cubin", "-lineinfo", f"-arch={arch}", "-o", "k.cubin", name)
    return "k.cubin"


def findings(*arguments):
    return [finding for kernel in document(*arguments)["kernels"] for finding in kernel["findings"]]


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_120"])
def test_predicted_traffic_is_what_arithmetic_gives(arch):
    body = "__shared__ int s[2048]; unsigned x = threadIdx.x; s[{0}] = in[{0}]; __syncthreads(); out[x] = s[x];"
    source = "\n".join(
        f'extern "C" __global__ void k{n}(const int* in, int* out) {{ {body.format(index)} }}'
        for n, index in enumerate(INDICES)
    )
    kernels = by_name(document("inspect", compiled(source, arch), "--instructions"))
    for n, index in enumerate(INDICES):
        words = {eval(index.replace("/", "//"), {"x": x}) for x in range(32)}
        predicted = {
            one["text"][:3]: one["predicted"] for one in kernels[f"k{n}"]["instructions"] if "predicted" in one
        }
        assert predicted["LDG"]["sectors"] == len({word // 8 for word in words}), index
        assert predicted["STS"]["wavefronts"] == max(Counter(word % 32 for word in words).values()), index
    loads = [one for one in kernels["k3"]["instructions"] if one["text"].startswith("LDG")]
    assert loads[0]["predicted"]["address"] == "arg1 + 132*threadIdx.x" and "uniform" not in loads[0]


def test_predicted_traffic_equals_ncu_where_whole_warps_make_affine_accesses(suite_profile):
    with (FIXTURES / "suite_details.ncu.csv").open() as file:
        rows = list(csv.DictReader(file))
    compared = []
    for kernel in document("report", suite_profile, "--instructions")["kernels"]:
        for one, row in zip(
            kernel["instructions"], [row for row in rows if row["function"] == kernel["name"]], strict=False
        ):
            predicted = one.get("predicted", {"address": "f("})
            if "f(" in predicted["address"] or not one["warps"] or one["lanes_on"] != 32 * one["warps"]:
                continue
            unit = "sectors" if "sectors" in predicted else "wavefronts"
            requests = one["warps"] / kernel["collected"]["counts"]["launches"]
            compared.append((kernel["name"], one["text"], predicted[unit] * requests, int(row[unit])))
    assert len(compared) > 50 and [one for one in compared if one[2] != one[3]] == []


def test_one_finding_names_the_line_the_chain_and_the_numbers():
    cubin = compiled(FAULTY)
    first, second = findings("inspect", cubin)
    assert (first["rule"], first["severity"], first["evidence"], first["line"]) == (
        "uncoalesced-access",
        "warning",
        "static",
        3,
    )
    assert [(frame["function"], frame["line"]) for frame in first["inline_stack"]] == [("column", 3), ("sum_rows", 9)]
    assert first["metrics"] == {"sectors_per_request": 32, "ideal_sectors_per_request": 4, "lane_stride": 4096}
    assert (
        len(first["offsets"]) == 2
        and "estimated_speedup" not in first
        and first["fingerprint"] == second["fingerprint"]
    )
    for form in ("text", "markdown"):
        shown = warpsight("inspect", cubin, "--format", form).stdout
        assert shown.count("uncoalesced-access") == 1 and "also in sum" in shown
    moved = compiled("\n" * 10 + FAULTY.replace("table", "grid"), name="other.cu")
    assert findings("inspect", moved)[0]["fingerprint"] == first["fingerprint"]


def test_sarif_follows_its_schema():
    schema = json.loads((ROOT / ".deps/sarif/sarif-2.1.0-rtm.5.json").read_text())
    log = json.loads(warpsight("inspect", compiled(FAULTY, name="a é.cu"), "--format", "sarif").stdout)
    jsonschema.validate(log, schema)
    [result] = log["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a%20%C3%A9.cu", 3)
    assert log["runs"][0]["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "uncoalesced-access"
    jsonschema.validate(json.loads(warpsight("report", EXAMPLE, "--format", "sarif").stdout), schema)


@pytest.mark.parametrize(
    "old, new, left",
    [
        ("+ k];", "+ k];  // warpsight: ignore", 0),
        ("  return", "  /* warpsight: ignore bank-conflict, uncoalesced-access as the table is small */\n  return", 0),
        ("column(table, k);", "column(table, k);  // warpsight: ignore uncoalesced-access", 0),
        ("+ k];", "+ k];  // warpsight: ignore bank-conflict", 2),
        ("sum = 0;", "sum = 0;  // warpsight: ignore", 2),
    ],
)
def test_a_comment_silences_its_own_line(old, new, left):
    Path("dossier à").mkdir()
    saved = "\ufeff" + FAULTY.replace(old, new).replace("\n", "\r\n")
    assert len(findings("inspect", compiled(saved, name="dossier à/noyau é.cu"))) == left


def test_rules_and_the_block_shape_are_chosen_by_flag():
    cubin = compiled(FAULTY)
    assert findings("inspect", cubin, "--ignore", "uncoalesced-access") == []
    assert document("inspect", cubin, "--rule", "hot-atomic")["rules"] == ["hot-atomic"]
    assert "'hot' is not a rule" in warpsight("inspect", cubin, "--rule", "hot", status=2).stderr
    assert findings("inspect", cubin, "--block", "8,4")[0]["metrics"]["sectors_per_request"] == 8
    assert "at most 1024" in warpsight("inspect", cubin, "--block", "64,64", status=2).stderr


def test_a_wait_is_traced_to_the_load_that_causes_it(replay):
    warpsight("profile", "-o", "run.wsp", "--collect", "stalls", "--", *replay("stalls"))
    traced = Counter()
    for kernel in document("report", "--instructions")["kernels"]:
        texts = {one["offset"]: one["text"] for one in kernel["instructions"]}
        for wait in (wait for one in kernel["instructions"] for wait in one.get("waits_for", [])):
            traced[wait["reason"], "LDG" in texts[wait["offset"]]] += wait["samples"]
    assert traced["long_scoreboard", True] > 100 and traced["long_scoreboard", False] == 0
    assert "waiting for global or local memory" in warpsight("report").stdout
