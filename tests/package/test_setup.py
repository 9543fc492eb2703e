"""The scripts' use of apt, with a stand-in for it."""

import os
from pathlib import Path

from support import ROOT, run

# Each action fails the first time, with the words that apt has for its lock.
APT = """\
#!/bin/sh
echo "$2" >>calls
[ -e "tried-$2" ] && exit 0
touch "tried-$2"
echo "$COMPLAINT" >&2
exit 100
"""


def install(complaint, status):
    Path("bin").mkdir()
    for name, text in {"apt-get": APT, "dpkg-query": "#!/bin/sh\nexit 1\n", "sudo": '#!/bin/sh\nexec "$@"\n'}.items():
        Path("bin", name).write_text(text)
        Path("bin", name).chmod(0o755)
    env = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}", "COMPLAINT": complaint}
    line = 'set -euo pipefail; source "$0"; install_packages something'
    said = run("bash", "-c", line, ROOT / "scripts/setup.sh", env=env, status=status).stderr
    return said, Path("calls").read_text().split()


def test_a_lock_is_waited_for():
    said, calls = install("E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7 (apt-get)", 0)
    assert calls == ["update", "update", "install", "install"] and "Waiting" in said


def test_another_failure_is_shown_at_once():
    said, calls = install("E: The repository is not signed.", 1)
    assert calls == ["update"] and "not signed" in said
