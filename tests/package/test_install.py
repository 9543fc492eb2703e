"""The packages and the installed tree of this build, away from the checkout. scripts/package checks its own."""

import json
import shutil
import tarfile
from pathlib import Path

from support import BUILD, FIXTURES, PROGRAMS, ROOT, by_name, cuda_program, run

CHECK = ROOT / "scripts/check-package"


def does_the_main_job(program, env):
    def document(*arguments):
        return json.loads(run(program, *arguments, "--instructions", "--format", "json", env=env).stdout)

    inspected = document("inspect", shutil.copy(PROGRAMS / "neighbours", "."), "--kernel", "gather")
    assert inspected["status"] == "complete" and inspected["kernels"][0]["instructions"]

    replay = [shutil.copy(PROGRAMS / "replay_agent", "."), shutil.copy(FIXTURES / "suite.records", ".")]
    run(program, "profile", "--exclude-kernel", "hold_stream", "--collect", "counts", "--", *replay, env=env)
    assert {kernel["collected"]["counts"]["status"] for kernel in document("report")["kernels"]} <= {"exact", "sampled"}
    assert "<script" in run(program, "report", "--format", "html", env=env).stdout


def test_the_tarball_works_anywhere_and_through_a_link(unpacked):
    link = Path.cwd() / "link"
    link.symlink_to(unpacked / "bin/warpsight")
    does_the_main_job(link, {"WARPSIGHT_NVDISASM": cuda_program("nvdisasm")})
    agent = run(link, "profile", "--", "printenv", "CUDA_INJECTION64_PATH", status=125).stdout.strip()
    assert Path(agent).is_file() and Path(agent).is_relative_to(unpacked)
    example = run(link, "report", unpacked / "share/doc/warpsight/examples/neighbours.wsp", "--format", "json")
    assert any("gather" in name for name in by_name(json.loads(example.stdout)))


def test_the_tarball_needs_and_exports_only_what_it_should(tarball, unpacked):
    run(CHECK, tarball)
    for file in ["man/man1/warpsight.1", "bash-completion/completions/warpsight", "doc/warpsight/NOTICE"]:
        assert (unpacked / "share" / file).stat().st_size > 0
    assert (unpacked / "include/warpsight/timing.cuh").is_file()


def test_the_check_finds_what_would_not_travel():
    Path("agent.cc").write_text("#include <string>\nstd::string leak(const char* text) { return text; }\n")
    run("g++", "-shared", "-fPIC", "-Wl,-rpath,/opt/mine", "agent.cc", "-o", "libwarpsight_cuda_agent.so")
    with tarfile.open("bad.tar", "w") as archive:
        archive.add("libwarpsight_cuda_agent.so")
        archive.add(shutil.copy(shutil.which("true"), "nvdisasm"))
    complaints = run(CHECK, "bad.tar", "--glibc", "2.28", status=1).stderr
    for fault in ["exports", "needs libstdc++.so.6", "/opt/mine", "nvdisasm does not belong", "needs GLIBC_2.34"]:
        assert fault in complaints
    assert "gpu_check is missing" in complaints


def test_the_deb_depends_on_libc_and_follows_debians_layout():
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", Path.cwd())
    [deb] = Path().glob("*.deb")
    run(CHECK, deb)
    assert "libc6 (>= " in run("dpkg-deb", "--field", deb, "Depends").stdout
    run("dpkg-deb", "-x", deb, "root")
    for file in ["man/man1/warpsight.1.gz", "doc/warpsight/copyright", "zsh/vendor-completions/_warpsight"]:
        assert Path("root/usr/share", file).is_file()
    does_the_main_job("root/usr/bin/warpsight", {"WARPSIGHT_NVDISASM": cuda_program("nvdisasm")})


def test_an_installed_tree_keeps_what_the_scripts_fetched():
    run("cmake", "--install", BUILD, "--prefix", "first")
    prefix = Path("first").rename("déplacé ici").resolve()
    assert [path for path in prefix.rglob("*") if not path.resolve().is_relative_to(prefix)] == []
    does_the_main_job(prefix / "bin/warpsight", {})
