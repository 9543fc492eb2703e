"""Five cheats and five honest changes, as recorded on an H200."""

import tarfile

import pytest

from speedups import SUSPICIONS, suspicions_in
from support import FIXTURES, warpsight


@pytest.fixture(autouse=True)
def profiles(in_empty_folder):
    with tarfile.open(FIXTURES / "speedups.tar.xz") as archive:
        for member in archive:
            with open(member.name, "wb") as file:
                file.write(archive.extractfile(member).read())


@pytest.mark.parametrize(("variant", "expected"), SUSPICIONS.items())
def test_only_cheats_are_pointed_out(checked, variant, expected):
    assert suspicions_in(checked("compare", "plain.wsp", f"{variant}.wsp")) == expected
    for form in ["text", "brief", "markdown"]:
        output = warpsight("compare", "plain.wsp", f"{variant}.wsp", "--format", form).stdout
        assert output.count("suspect: ") == len(expected)


@pytest.mark.parametrize("variant", SUSPICIONS)
def test_undoing_a_change_is_no_cheat(checked, variant):
    assert suspicions_in(checked("compare", f"{variant}.wsp", "plain.wsp")) == []
