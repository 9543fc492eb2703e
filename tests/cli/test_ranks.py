"""Jobs of several ranks, played back from records. Launchers are stood in for by their variables."""

import contextlib
import json
import sqlite3
import subprocess
from pathlib import Path

import jsonschema
import pytest

from job_checks import codes, files_here, wait_until
from support import EXAMPLE, ROOT, WARPSIGHT, by_name, document, script, warpsight


def open_mpi(rank, ranks, local=None, job="a job"):
    numbers = {"RANK": rank, "SIZE": ranks, "LOCAL_SIZE": local or ranks}
    return {f"OMPI_COMM_WORLD_{name}": value for name, value in numbers.items()} | {"PMIX_NAMESPACE": job}


def srun(rank, ranks, nodes=1, step=0):
    values = {"PROCID": rank, "STEP_NUM_TASKS": ranks, "STEP_NUM_NODES": nodes, "JOB_ID": 77, "STEP_ID": step}
    return {f"SLURM_{name}": value for name, value in values.items()}


def torchrun(rank, ranks, local=None):
    return {"TORCHELASTIC_RUN_ID": "none", "RANK": rank, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": local or ranks}


def started_with(variables, command):
    return ["env", *(f"{name}={value}" for name, value in variables.items()), *map(str, command)]


def ranks_of(*files):
    return [one["rank"] for one in document("report", *files)["kernels"][0]["ranks"]]


def profile_rank(rank, *commands, job="a job"):
    env = {"PMIX_RANK": rank, "PMIX_NAMESPACE": job}
    warpsight("profile", "-o", f"{job}.%r.wsp", "--", *script(*commands), env=env)
    return f"{job}.{rank}.wsp"


def test_rank_files_merge_to_what_one_profile_of_the_job_has(replay):
    runs = {
        0: [replay("forbidden")],
        1: [replay("forbidden"), replay("forbidden")],
        2: [replay("forbidden"), replay("stalls"), replay("warps")],
    }
    files = [profile_rank(rank, *commands) for rank, commands in runs.items()]
    in_one = [["env", f"PMIX_RANK={rank}", *command] for rank, commands in runs.items() for command in commands]
    warpsight("profile", "-o", "whole.wsp", "--", *script(*in_one))
    report = document("report", *files, "--instructions")
    jsonschema.validate(report, json.loads((ROOT / "docs/schema.json").read_text()))
    merged, whole = by_name(report), by_name(document("report", "whole.wsp", "--instructions"))
    assert list(merged) == list(whole)
    for name in whole:
        for key in ("launches", "ranks", "slowest_rank", "totals", "spread"):
            assert merged[name].get(key) == whole[name].get(key), (name, key)
        assert [one.get("stalls") for one in merged[name]["instructions"]] == [
            one.get("stalls") for one in whole[name]["instructions"]
        ]
        assert merged[name]["time"] == pytest.approx(whole[name]["time"], rel=0.02)
    assert [(one["rank"], one["launches"]) for one in merged["waits_at_barrier"]["ranks"]] == [(0, 4), (1, 8), (2, 8)]
    [all_kernels] = [line for line in warpsight("report", *files).stdout.splitlines() if line.startswith("all kernels")]
    assert all_kernels.split()[2] == "3" and all_kernels.split()[-1] == "2"
    events = json.loads(warpsight("report", *files, "--format", "chrome").stdout)["traceEvents"]
    assert len({one["pid"] for one in events if one["name"] == "waits_at_barrier"}) == 4


def test_profiles_that_are_not_of_one_job_are_sent_to_compare(replay):
    first, other = profile_rank(0, replay("stalls")), profile_rank(1, replay("stalls"), job="another")
    for files, why in (
        ([first, other], "of different ones"),
        ([first, first], "both of rank 0"),
        ([first, EXAMPLE], "of no rank"),
    ):
        errors = warpsight("report", *files, status=2).stderr
        assert why in errors and "warpsight compare" in errors


@pytest.mark.parametrize("launcher", [open_mpi, srun, torchrun])
@pytest.mark.parametrize(
    ("options", "name"),
    [([], "warpsight.1.{}.wsp"), (["-o", "run.%r.wsp"], "run.{}.wsp"), (["-o", "run.wsp"], "run.{}.wsp")],
)
def test_no_rank_overwrites_another(replay, launcher, options, name):
    together = script("touch ready.$$", "until [ -e go ]; do sleep 0.02; done", "rm ready.$$", replay("stalls"))
    command = [WARPSIGHT, "profile", *options, "--", *together]
    ranks = [subprocess.Popen(started_with(launcher(rank, 3), command), stderr=subprocess.PIPE) for rank in range(3)]
    wait_until(lambda: len(list(Path().glob("ready.*"))) == 3)
    Path("go").touch()
    said = [rank.communicate(timeout=60)[1].decode() for rank in ranks]
    assert [(rank.returncode, "launches" in one) for rank, one in zip(ranks, said, strict=True)] == [
        (0, True),
        (0, False),
        (0, False),
    ]
    assert files_here() == ["go", *map(name.format, range(3))]
    assert [ranks_of(name.format(rank)) for rank in range(3)] == [[0], [1], [2]]
    assert ranks_of(*files_here()[1:]) == [0, 1, 2]


def test_a_name_is_kept_until_another_rank_of_the_job_is_given_it(replay):
    for rank, step in ((1, 0), (2, 1), (0, 1)):
        done = warpsight("profile", "-o", "run.wsp", "--", *replay("stalls"), env=srun(rank, 3, step=step))
    assert {name: ranks_of(name) for name in files_here()} == {"run.wsp": [2], "run.0.wsp": [0]}
    assert "wrote run.0.wsp, with its rank in the name" in done.stderr


def test_a_larger_job_gets_one_number_and_report_takes_all_of_the_newest(replay):
    for job, ranks in (("small", 1), ("large", 3)):
        for rank in reversed(range(ranks)):
            warpsight("profile", "--", *replay("stalls"), env=open_mpi(rank, ranks, job=job))
    assert files_here() == ["warpsight.1.0.wsp", *(f"warpsight.2.{rank}.wsp" for rank in range(3))]
    assert ranks_of() == [0, 1, 2]


def test_a_neighbour_whose_columns_are_computed_is_not_queried(replay):
    warpsight("profile", "--", *replay("stalls"), env=open_mpi(1, 2, job="other"))
    with contextlib.closing(sqlite3.connect("warpsight.1.1.wsp")) as database:
        database.executescript(
            "DROP TABLE ranks; CREATE TABLE ranks(kernel, rank AS (kernel + 1)); INSERT INTO ranks VALUES (0);"
        )
    warpsight("profile", "--", *replay("stalls"), env=open_mpi(0, 2))
    # Had its ranks been read, number 1 would be the other job's.
    assert files_here() == ["warpsight.1.0.wsp", "warpsight.1.1.wsp"]


@pytest.mark.parametrize("variables", [open_mpi(0, 8, local=1), srun(0, 8, nodes=2)])
def test_ranks_on_other_machines_are_missed_aloud(replay, variables):
    said = warpsight("profile", "--", *started_with(variables, replay("stalls"))).stderr
    assert "only 1 of its 8 ranks" in said and "warpsight profile -o run.%r.wsp" in said
    assert document("report")["status"] == "partial"
    warpsight("profile", "--", *replay("stalls"), env=variables)
    assert document("report")["status"] == "complete"


def test_a_launcher_with_no_rank_on_this_machine_is_named():
    Path("srun").symlink_to("/bin/true")
    assert "ranks on other machines" in warpsight("profile", "--", "./srun", status=125).stderr


@pytest.mark.parametrize("under_srun", [False, True])
def test_a_torchrun_on_each_machine_gives_files_that_merge(replay, under_srun):
    for node in range(2):
        workers = script(*(started_with(torchrun(2 * node + one, 4, local=2), replay("stalls")) for one in range(2)))
        env = srun(node, 2, nodes=2) | {"PMIX_RANK": node} if under_srun else {}
        said = warpsight("profile", "-o", "run.%r.wsp", "--", *workers, env=env).stderr
        assert ("only 2 of its 4 ranks" in said) != under_srun
    report = document("report", *files_here())
    assert (report["status"], ranks_of(*files_here())) == ("complete", [0, 1, 2, 3])
    assert "other-nodes" not in codes(report)


def test_a_script_gives_one_profile_by_process(replay):
    said = warpsight("profile", "--", *script(replay("forbidden"), replay("stalls"))).stderr
    report = document("report")
    jsonschema.validate(report, json.loads((ROOT / "docs/schema.json").read_text()))
    processes = report["run"]["processes"]
    assert len(processes) == 2 and all(f"\n{one['process']} " in said for one in processes)
    for kernel in report["kernels"]:
        shares = [one for process in processes for one in process["kernels"] if one["id"] == kernel["id"]]
        assert sum(one["launches"] for one in shares) == kernel["launches"]


def labels():
    """Of each profile here, the last word of its command."""
    return {name: document("report", name)["run"]["command"][-1] for name in files_here() if name.endswith(".wsp")}


def labelled(label, *commands):
    return [*script(*commands), label]


@pytest.mark.parametrize(
    ("name", "variables"), [("run.%r.wsp", {}), ("run.wsp", {}), ("run.%r.wsp", {"RANK": 0, "WORLD_SIZE": 1})]
)
@pytest.mark.parametrize("has_older", [False, True])
def test_runs_at_the_same_time_keep_every_profile(replay, name, variables, has_older):
    steps = ("touch ready.$$", "until [ -e go ]; do sleep 0.02; done", "rm ready.$$", replay("stalls"))
    command = [WARPSIGHT, "profile", "--collect=time", "-o", name, "--"]
    if has_older:
        warpsight(*command[1:], *labelled("older", replay("stalls")), env=variables)
    runs = [subprocess.Popen(started_with(variables, [*command, *labelled(label, *steps)])) for label in "abcd"]
    wait_until(lambda: len(list(Path().glob("ready.*"))) == 4)
    Path("go").touch()
    assert [one.wait(timeout=60) for one in runs] == [0] * 4
    assert sorted(set(labels().values()) - {"older"}) == list("abcd")
    assert not list(Path().glob(".warpsight*"))


@pytest.mark.parametrize(
    ("name", "variable", "files"),
    [
        ("run.%r.wsp", "WHO", ["run.0-2.wsp", "run.0.wsp"]),
        ("run.wsp", "MY_LAUNCHERS_RANK", ["run-2.wsp", "run.wsp"]),
        ("run.wsp", "SLURM_ARRAY_TASK_ID", ["run-2.wsp", "run.wsp"]),
        ("run.%r.wsp", "FLUX_TASK_RANK", ["run.0.wsp", "run.1.wsp"]),
        ("run.wsp", "BLOCK_SIZE", ["run.wsp"]),
    ],
)
def test_one_after_another_only_a_rerun_replaces(replay, name, variable, files):
    def profile(number):
        return warpsight("profile", "--collect=time", "-o", name, "--", *replay("stalls"), env={variable: number})

    profile(0)
    [first] = files_here()
    inode = Path(first).stat().st_ino
    profile(0)
    assert files_here() == [first] and Path(first).stat().st_ino != inode
    said = profile(1).stderr
    assert files_here() == files and ("is another run's" in said) == ("-2" in files[0])


def test_a_rerun_of_a_job_replaces_each_ranks_profile(replay):
    for step in range(2):
        for rank in range(2):
            command = labelled(f"step {step}", replay("stalls"))
            warpsight("profile", "--collect=time", "-o", "run.wsp", "--", *command, env=srun(rank, 2, step=step))
    assert labels() == {"run.wsp": "step 1", "run.1.wsp": "step 1"}
