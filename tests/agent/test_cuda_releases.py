"""The agent is compiled with one release's headers, and meets the driver and CUPTI of any release from 12.0 on.

So each name of theirs in its source must mean the same in all, or the agent must do what `HANDLED` says.
"""

import functools
import re
from pathlib import Path

import pytest
from declarations import Declarations

from support import BUILD, ROOT, run

RELEASES = re.search(r"for release in ([\d. ]+);", (ROOT / "scripts/setup.sh").read_text())[1].split()
FETCHED = ROOT / ".deps/cuda-releases"
SOURCES = sorted(path for path in (ROOT / "src/collect/agent/cuda").rglob("*.cc") if path.stem != "gpu_check")

# A pattern for the name, the first release in which it is as it is today, and what the agent does before that.
HANDLED = [
    (r"cuFuncGetName|cuModuleGetFunctionCount", "12.4", "does without: dlsym gives null"),
    (r"cu\w*GreenCtx\w*|CUgreenCtx|CUdevResource|CU_DEV_RESOURCE_TYPE_SM", "12.4", "finds no green context"),
    (r"CUpti_PCSamplingPCData", "12.4", "strides by the size that the loaded CUPTI has"),
    (r"(?i)cupti_?(RangeProfiler|Profiler_?Host|Metric_Type|Profiler_Type)\w+", "12.6", "reads no counters"),
]
# These tell CUPTI their size in their first member, and so may grow.
SIZED = r"CUpti_(Profiler|RangeProfiler|Device)_\w+_Params(_STRUCT_SIZE)?"
# Calls are picked by their names, so that newer ones are among them. The agent reads only their first arguments.
FIRST_ARGUMENTS = {
    r"cuGraphInstantiate": ["phGraphExec", "hGraph"],
    r"cuGraphExecUpdate": ["hGraphExec", "hGraph"],
    r"cuGraphExec\w*NodeSet": ["hGraphExec", "hNode"],
    r"cuGraphLaunch": ["hGraph|hGraphExec", "hStream"],
    r"cuModuleLoad": ["module"],
    r"cuLibraryLoad": ["library"],
}
# CUPTI writes the newest version of a record, whichever the agent reads.
RECORDS = {
    "CUpti_ActivityKernel9": "CUpti_ActivityKernel",
    "CUpti_ActivityMemcpy5": "CUpti_ActivityMemcpy",
    "CUpti_ActivityGraphTrace": "CUpti_ActivityGraphTrace",
    "CUpti_ActivityMemset4": "CUpti_ActivityMemset",
    "CUpti_ActivityMemcpyPtoP4": "CUpti_ActivityMemcpyPtoP",
}


@functools.cache
def words_of_the_agent():
    text = "".join(
        path.read_text() for path in (ROOT / "src/collect/agent/cuda").rglob("*") if path.suffix in (".cc", ".h")
    )
    words = set(re.findall(r"\w+", re.sub(r'//.*|".*?"', "", text)))
    return words | {f"{name}_STRUCT_SIZE" for name in re.findall(r"WARPSIGHT_PARAMETERS\(\s*(CU\w+)", text)}


def built_release():
    version = int(re.search(r"#define CUDA_VERSION (\d+)", Path(build_folders()[0], "cuda.h").read_text())[1])
    return version // 1000 + version % 1000 / 100


def build_folders(parts="CUDA|CUPTI"):
    return re.findall(rf"^(?:{parts})_INCLUDE_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """The facts about each name that the agent was compiled with."""
    scratch = tmp_path_factory.mktemp("built")
    words = words_of_the_agent()
    names = {word for word in words if re.match(r"cu[A-Z]|cupti[A-Z]|CU", word)} - {"CUDA_VERSION"}
    symbols = set(map(Declarations(build_folders(), scratch).expand, names))
    built = Declarations(build_folders(), scratch, symbols)
    facts = {name: built.facts(name) for name in symbols}
    return {name: known for name, known in facts.items() if known is not None}


def folders_of(release, scratch):
    if not (FETCHED / release / "cuda.h").exists():
        pytest.skip(f"the headers of CUDA {release} could not be fetched")
    # CUPTI's headers include the compiler's, which are in another package, and of which they use nothing.
    (scratch / "crt").symlink_to(f"{build_folders()[0]}/crt")
    return [FETCHED / release, scratch]


@pytest.fixture(scope="module", params=RELEASES)
def release(request, used, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("release")
    declarations = Declarations(folders_of(request.param, scratch), scratch, used)
    declarations.number = request.param
    return declarations


def needs_cupti(release):
    if not release.has_cupti:
        pytest.skip(f"CUPTI's headers of CUDA {release.number} could not be fetched")


def differences(name, ours, theirs):
    """Padding may change, and a member that the agent never names may come and go."""
    if theirs is None:
        return [f"{name} is missing"]
    return [
        f"{name} {member}: {theirs.get(member)}, not {fact}"
        for member, fact in ours.items()
        if theirs.get(member) != fact
        and (member in theirs or words_of_the_agent().issuperset(member.split(".")))
        and not re.match(r"_|pad\d*$", member)
        and not (member == "" and re.fullmatch(SIZED, name))
    ]


def is_handled(name, number):
    return any(
        re.fullmatch(pattern, name) and min(float(number), built_release()) < float(since)
        for pattern, since, _ in HANDLED
    )


@pytest.mark.parametrize("part", ["driver", "CUPTI"])
def test_every_name_means_the_same(release, used, part):
    if part == "CUPTI":
        needs_cupti(release)
    names = [name for name in used if (part == "CUPTI") == bool(re.match(r"(?i)cupti|cu\w+_params", name))]
    assert len(names) > 80
    names = [name for name in names if not is_handled(name, release.number)]
    assert [found for name in names for found in differences(name, used[name], release.facts(name))] == []


def test_rows_of_samples_have_the_sizes_that_the_agent_and_the_stand_in_take(release):
    needs_cupti(release)
    is_old = float(release.number) < 12.4
    assert release.layout("CUpti_PCSamplingPCData")[""] == ("56 bytes" if is_old else "64 bytes")
    assert (int(release.macros["CUPTI_API_VERSION"]) < 22) == is_old


def test_newest_records_start_as_those_that_are_read(release, used):
    needs_cupti(release)
    for read, stem in RECORDS.items():
        versions = [name for name in release.named if re.fullmatch(stem + r"\d*", name)]
        newest = max(versions, key=lambda name: (len(name), name))
        members = {name: fact for name, fact in used[read].items() if name in words_of_the_agent()}
        assert {"start", "end", "correlationId"} <= members.keys()
        assert differences(read, members, release.layout(newest)) == []


def test_calls_of_one_kind_start_with_the_same_arguments(release):
    needs_cupti(release)
    for kind, expected in FIRST_ARGUMENTS.items():
        calls = [name for name in release.named if re.fullmatch(kind + r"\w*_params", name)]
        assert calls, kind
        for call in calls:
            first = list(release.layout(call))[1 : len(expected) + 1]
            assert all(map(re.fullmatch, expected, first)), (call, first)


def test_agent_compiles_with_the_oldest_headers(tmp_path):
    oldest = next((number for number in RELEASES if (FETCHED / number / "cupti.h").exists()), None)
    assert oldest is not None, "scripts/test fetches the headers"
    whole = tmp_path / "agent.cc"
    whole.write_text("".join(f'#include "{path}"\n' for path in SOURCES))
    folders = [ROOT / "src", *folders_of(oldest, tmp_path)]
    (tmp_path / "nvtx3").symlink_to(f"{build_folders('NVTX')[0]}/nvtx3")
    run("g++", "-std=c++20", "-fsyntax-only", *(f"-I{folder}" for folder in folders), whole)
