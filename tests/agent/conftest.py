import pytest
from stand_in import KINDS_OF_KERNELS, command, profile


@pytest.fixture(scope="session", autouse=True)
def disassembly_in_the_cache(own_cache, tmp_path_factory):
    """A scenario is over in less time than nvdisasm takes to start, and would get few twins."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("warming"))
        runs = [command("many-modules 1 2", kernels=kernels) for kernels in KINDS_OF_KERNELS]
        profile(*runs, options=["--every-launch"])
