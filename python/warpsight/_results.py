"""Profiles, inspections and comparisons, as text, HTML and plain data."""

from __future__ import annotations

import html
import json
import os
import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any, Union

from ._program import Error, flags_of, output_of

PathLike = Union[str, "os.PathLike[str]"]


class _Result:
    _summary_format = "text"

    def _arguments(self) -> list[str | Path]:
        raise NotImplementedError

    def report(self, format: str = "text", **options: object) -> str:
        """In any of the command's formats, with its options as keywords: `report("brief")`, `report(by="op")`."""
        return output_of([*self._arguments(), f"--format={format}", *flags_of(options)])

    @cached_property
    def data(self) -> dict[str, Any]:
        """All of `--format json`."""
        data: dict[str, Any] = json.loads(self.report("json"))
        return data

    def __str__(self) -> str:
        return self.report(self._summary_format).rstrip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        page = html.escape(self.report("html"))
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe title="warpsight" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


class Report(_Result):
    """Kernels and their findings."""

    _summary_format = "summary"

    @property
    def kernels(self) -> list[dict[str, Any]]:
        """The longest-running first."""
        return list(self.data["kernels"])

    @property
    def findings(self) -> list[dict[str, Any]]:
        """The program's, and then each kernel's, which also have its display name as `kernel`."""
        of_kernels = [
            {"kernel": kernel["display_name"], **finding}
            for kernel in self.kernels
            for finding in kernel.get("findings", [])
        ]
        return [*self.data.get("program", {}).get("findings", []), *of_kernels]


class _Inspection(Report):
    def __init__(self, arguments: list[str | Path]) -> None:
        self._inspecting = arguments

    def _arguments(self) -> list[str | Path]:
        return self._inspecting


class Run(Report):
    """A profile. It lives in a temporary file until it is saved."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="warpsight-")
        self._file = Path(self._folder.name) / "run.wsp"
        self._why_missing: str | None = "the profile is ready when its block has ended"

    def _finished_file(self) -> Path:
        if self._why_missing is not None:
            raise Error(self._why_missing)
        return self._file

    def _arguments(self) -> list[str | Path]:
        return ["report", self._finished_file()]

    def __str__(self) -> str:
        return self._why_missing or super().__str__()

    def _repr_html_(self) -> str | None:
        return None if self._why_missing else super()._repr_html_()

    def save(self, path: PathLike) -> None:
        shutil.copyfile(self._finished_file(), path)

    def compare(self, new: Run | PathLike, **options: object) -> Comparison:
        return compare(self, new, **options)


class Comparison(_Result):
    """What changed from one profile or binary to another."""

    def __init__(self, sides: list[Run | PathLike], flags: list[str]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="warpsight-")
        self._files: list[Path] = []
        for side, name in zip(sides, ["old", "new"]):
            self._files.append(Path(self._folder.name, name) if isinstance(side, Run) else Path(side).absolute())
            if isinstance(side, Run):
                side.save(self._files[-1])
        self._flags = flags

    def _arguments(self) -> list[str | Path]:
        return ["compare", *self._files, *self._flags]

    @property
    def comparisons(self) -> list[dict[str, Any]]:
        return list(self.data["comparisons"])


def open(path: PathLike) -> Run:
    """A saved profile. Later changes to the file do not reach it."""
    run = Run()
    run.data = json.loads(output_of(["report", Path(path).absolute(), "--format=json"]))
    shutil.copyfile(path, run._file)
    run._why_missing = None
    return run


def inspect(*paths: PathLike, **options: object) -> Report:
    """Advice on programs, libraries, cubins or PTX, with no GPU. It takes `warpsight inspect`'s options."""
    report = _Inspection(["inspect", *(Path(path).absolute() for path in paths), *flags_of(options)])
    _ = report.data
    return report


def compare(old: Run | PathLike, new: Run | PathLike, **options: object) -> Comparison:
    """Takes `warpsight compare`'s options."""
    comparison = Comparison([old, new], flags_of(options))
    _ = comparison.data
    return comparison
