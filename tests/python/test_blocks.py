"""`with warpsight.profile()`, on the stand-in driver."""

from pathlib import Path

import pytest

from support import document


def launches_in(path):
    return {kernel["name"]: kernel["launches"] for kernel in document("report", path)["kernels"]}


@pytest.mark.parametrize("kind", ["dense", "gathering"])
def test_each_block_has_its_own_launches_with_counts(python, stand_in, kind):
    printed = python(
        """
        for times in (1, 2, 3, 4):
            with warpsight.profile() as run:
                for _ in range(times):
                    launch(blocks=times)
            launch("add_again")
            [kernel] = run.kernels
            print(kernel["launches"], kernel["time"]["median_ns"], kernel["blocks"][0]["entries"]["lanes"])
        print(microseconds_so_far())
        """,
        CUBIN=stand_in["CUBIN"].replace("dense", kind),
    )
    assert printed == [*(f"{times} 500000 {64 * times}" for times in (1, 2, 3, 4)), str(500 * (1 + 10 + 4))]


@pytest.mark.parametrize("trouble", ["1 / 0", "signal.raise_signal(signal.SIGINT)", "os.killpg(0, signal.SIGINT)"])
def test_trouble_inside_leaves_a_profile_and_a_process(python, trouble):
    printed = python(f"""
        import os, signal, time
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        try:
            with warpsight.profile(output="étape 100%.wsp"):
                launch()
                {trouble}
                time.sleep(5)
        except (ZeroDivisionError, KeyboardInterrupt):
            print("caught")
        with warpsight.profile(output="next.wsp"):
            launch("add_again")
        """)
    assert printed == ["caught"]
    assert launches_in("étape 100%.wsp") == {"add": 1} and launches_in("next.wsp") == {"add_again": 1}


def test_options_are_keywords(python):
    python("""
        with warpsight.profile(output="run.wsp", kernel=["add_a*", "add_b*"], launch_skip=1, collect="time"):
            for name in 3 * ["add", "add_again", "add_bias"]:
                launch(name)
        """)
    assert launches_in("run.wsp") == {"add_again": 2, "add_bias": 2}


def test_what_cannot_be_had_is_refused_with_its_reason(python):
    printed = python("""
        for options in [dict(colour=True), dict(rerun=True), dict(range="step"), {}]:
            try:
                with warpsight.profile(**options), warpsight.profile():
                    pass
            except warpsight.Error as error:
                print(error)
        """)
    for line, words in zip(printed, ["--colour", "run again", "NVTX", "another block"], strict=True):
        assert words in line


def test_a_block_without_kernels_only_warns(python):
    printed = python("""
        import warnings
        with warnings.catch_warnings(record=True) as caught, warpsight.profile() as run:
            pass
        print(caught[0].message, run, sep="\\n")
        """)
    assert len(printed) == 2 and all("launched no kernel" in line for line in printed)


def test_a_worker_that_outlives_the_block_does_not_hold_it_up(python):
    python("""
        import multiprocessing, time
        with warpsight.profile(output="run.wsp"):
            multiprocessing.get_context("fork").Process(target=time.sleep, args=[1000], daemon=True).start()
            launch()
        """)
    assert launches_in("run.wsp") == {"add": 1}


def test_many_blocks_leave_nothing_behind(python):
    printed = python("""
        import os
        for _ in range(12):
            with warpsight.profile():
                launch()
            print(len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")))
        """)
    assert len(set(printed)) == 1
    assert [path.name for path in Path().iterdir()] == ["program.py"]
