import pytest

from support import document, has_gpu, warpsight


@pytest.fixture(scope="session", autouse=True)
def needs_gpu():
    if not has_gpu():
        pytest.skip("there is no GPU")


@pytest.fixture
def profile():
    """Profiles a command, and returns the finished process and the report with its instructions."""

    def profile_command(command, *options, **settings):
        done = warpsight("profile", "-o", "run.wsp", *options, "--", "timeout", "200", *command, **settings)
        return done, document("report", "run.wsp", "--instructions")

    return profile_command
