import pytest

from support import BUILD, run


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", folder)
    [path] = folder.glob("*.tar.gz")
    return path


@pytest.fixture(scope="session")
def unpacked(tarball, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("mes outils é") / "warp sight"
    prefix.mkdir()
    run("tar", "-xf", tarball, "-C", prefix, "--strip-components=1")
    return prefix
