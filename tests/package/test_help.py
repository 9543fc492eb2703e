"""--version, --help, the man page and the completions, read by the programs that users read them with."""

import os
import pty
import re
import select
import shlex
import subprocess
from pathlib import Path

import pytest

from support import BUILD, ROOT, WARPSIGHT, run, warpsight

COMMANDS = ["profile", "report", "inspect", "compare", "bench", "instrument", "doctor", "gpuscout", "instcount"]
COMMANDS += ["completion", "help"]
SHARE = BUILD / "share"


def options_of(*command):
    headings = re.findall(r"^  (-[-\w]+(?:, -[-\w]+)*)", warpsight(*command, "--help").stdout, re.MULTILINE)
    return {name for heading in headings for name in heading.split(", ")}


def test_version():
    [version] = re.findall(r"project\(warpsight VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert warpsight("--version").stdout == f"warpsight {version}\n"


def test_help_lists_the_commands():
    text = warpsight("--help").stdout
    assert re.findall(r"^  (\w+)  ", text.split("Commands:")[1].split("Options:")[0], re.MULTILINE) == COMMANDS
    assert warpsight("help").stdout == warpsight(status=2).stderr == text
    assert "there is no command './app'" in warpsight("./app", status=2).stderr


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_that_the_parser_takes(command):
    text = warpsight(*command.split(), "--help").stdout
    assert text == warpsight("help", *command.split()).stdout
    assert max(map(len, text.splitlines())) <= 100
    examples = re.findall(rf"^  (?!#).*?warpsight ({command}[^|)\n]*)", text.split("Examples:")[1], re.MULTILINE)
    assert examples
    for example in examples:
        # None of their files is here, so that is the only complaint that they may meet.
        done = warpsight(*shlex.split(example), status=None, env={"WARPSIGHT_NVDISASM": "/missing"})
        assert "see --help" not in done.stderr, example


def test_the_manual_names_no_option_that_is_not_there():
    known = set().union(*(options_of(command) for command in COMMANDS))
    rows = re.findall(r"^\| (`-.*?) \|", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    documented = {name for row in rows for name in re.findall(r"`(-[-\w]+)", row)}
    assert len(documented) > 30 and documented <= known


def test_the_man_page_is_valid_and_has_every_option():
    page = SHARE / "warpsight.1"
    complaints = run("mandoc", "-Tlint", "-Wwarning", page, status=None).stdout.splitlines()
    assert [line for line in complaints if "missing date" not in line] == []
    text = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=200", page).stdout)
    sections = dict(re.findall(r"^   warpsight (\w+)(.*?)(?=^ {0,3}\S)", text, re.MULTILINE | re.DOTALL))
    assert list(sections) == COMMANDS
    for command, section in sections.items():
        assert options_of(command) - {"-h", "--help"} <= set(re.findall(r"-[-\w]+", section))
    assert "warpsight profile --kernel 'gemm*' --launch-skip 10 -- python3 train.py" in sections["profile"]


def offers_of_bash(line):
    words = re.findall(r"=|[^\s=]+", line) + [""] * line.endswith(" ")
    script = (
        'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); compopt() { files=; }; files=1; _warpsight\n'
        '((${#COMPREPLY[@]})) || [[ ! $files ]] || compgen -f -- "${COMP_WORDS[-1]}"; printf "%s\\n" "${COMPREPLY[@]}"'
    )
    return set(run("bash", "-c", script, SHARE / "warpsight.bash", *words).stdout.split())


def offers_of_fish(line):
    done = run("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", SHARE / "warpsight.fish", line)
    assert done.stderr == ""
    return {row.split("\t")[0].split("=")[-1] for row in done.stdout.splitlines()}


def after_tab(shell, setup, line):
    """Types into a real shell, and gives the words that warpsight would then get."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environment = os.environ | {"TERM": "vt100", "PATH": f"{WARPSIGHT.parent}:{os.environ['PATH']}", "HISTFILE": ""}
    with subprocess.Popen(shell, env=environment, start_new_session=True, **streams) as process:
        os.close(theirs)
        seen = b""

        def wait_for(pattern):
            nonlocal seen
            while not (match := re.search(pattern, seen)):
                assert select.select([ours], [], [], 60)[0], seen
                seen += os.read(ours, 4096)
            return match

        try:
            os.write(ours, f'{setup}; warpsight() {{ echo "got$((1))<$*>"; }}; PS1=ready$((1))\n'.encode())
            wait_for(b"ready1")
            os.write(ours, f"{line}\t\n".encode())
            return wait_for(b"got1<(.*)>")[1].decode()
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.parametrize("offers", [offers_of_bash, offers_of_fish])
def test_completion_offers_what_fits(offers):
    Path("run.wsp").touch()
    assert offers("warpsight ") == set(COMMANDS)
    assert offers("warpsight --v") == {"--version"}
    for command in COMMANDS:
        assert offers(f"warpsight {command} --") == {name for name in options_of(command) if name.startswith("--")}
    assert offers("warpsight doctor --format ") == {"text", "json"}
    assert offers("warpsight report --format=c") == {"csv", "chrome"}
    assert offers("warpsight inspect --rule bank") == {"bank-conflict"}
    assert offers("warpsight completion ") == {"bash", "fish", "zsh"}
    assert offers("warpsight report ") == offers("warpsight report -o ") == {"run.wsp"}
    assert offers("warpsight report --top ") == set()
    assert "--kernel" not in offers("warpsight profile -- ./app --k")


SHELLS = {
    "bash": (["bash", "--norc", "-i"], 'eval "$(warpsight completion bash)"'),
    "zsh": (["zsh", "-f", "-i"], f"fpath+=({shlex.quote(str(SHARE))}); autoload compinit; compinit -u -D"),
    "zsh-eval": (["zsh", "-f", "-i"], 'autoload compinit; compinit -u -D; eval "$(warpsight completion zsh)"'),
}


@pytest.mark.parametrize(
    ("shell", "typed", "completed"),
    [("zsh-eval", "doc", "doctor")]
    + [
        (shell, *case)
        for shell in ("bash", "zsh")
        for case in [
            ("report --format sa", "report --format sarif"),
            ("report my", "report my run.wsp"),
            ("profile --collect time,sta", "profile --collect time,stalls"),
            ("profile --rerun -- mando", "profile --rerun -- mandoc"),
        ]
    ],
)
def test_tab_in_a_real_shell(shell, typed, completed):
    Path("my run.wsp").touch()
    assert after_tab(*SHELLS[shell], f"warpsight {typed}") == completed
