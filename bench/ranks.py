#!/usr/bin/env python3
"""How the time and memory of merging rank files grow with their number. Needs a built tree, no GPU, and 2.5 GB of disk.

Each rank is a recorded run of bench/suite, grown to the size of a training job's: its kernels are repeated under other
names, and its timeline is as long as one process's can be.
"""

import argparse
import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RANKS = 256
COPIES_OF_EACH_KERNEL = 12
SPANS = 100_000


def grow(database: sqlite3.Connection) -> None:
    [(kernels,)] = database.execute("SELECT count(*) FROM kernels")
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
        for copy in range(1, COPIES_OF_EACH_KERNEL if "kernel" in columns else 0):
            changed = {"kernel": f"kernel + {copy * kernels}"}
            if table == "kernels":
                changed |= {"id": f"printf('%02x', {copy}) || substr(id, 3)", "name": f"name || '_{copy}'"}
            values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
            database.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE kernel < {kernels}")
    [(process, start_ns)] = database.execute("SELECT process, min(start_ns) FROM spans")
    database.execute("DELETE FROM spans")
    database.execute("DELETE FROM span_names")
    database.execute("INSERT INTO span_names SELECT kernel, id FROM kernels")
    spans = ((process, index % (kernels * COPIES_OF_EACH_KERNEL), start_ns + 50_000 * index) for index in range(SPANS))
    database.executemany("INSERT INTO spans VALUES (0, ?, 0, 7, ?, ?, 40000, 0)", spans)


def make_ranks(build: Path, folder: Path) -> list[str]:
    files = [str(folder / f"run.{rank}.wsp") for rank in range(RANKS)]
    replay: list[str | Path] = [build / "programs/replay_agent", ROOT / "tests/fixtures/memory.records"]
    command = [build / "bin/warpsight", "profile", "-o", files[0], "--", *replay]
    subprocess.run([str(word) for word in command], env=os.environ | {"RANK": "0"}, check=True, capture_output=True)
    with contextlib.closing(sqlite3.connect(files[0])) as database, database:
        grow(database)
        for table in ("kernels", "instructions", "spans"):
            print(f"{database.execute(f'SELECT count(*) FROM {table}').fetchone()[0]:,} {table}, ", end="")
    print(f"{os.path.getsize(files[0]) / 2**20:.1f} MB in each file")
    for rank, file in enumerate(files[1:], 1):
        with contextlib.closing(sqlite3.connect(shutil.copy(files[0], file))) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("UPDATE ranks SET rank = ?, total_ns = total_ns + ?", [rank, rank])
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    build = parser.parse_args().build.resolve()
    program = str(build / "bin/warpsight")
    with tempfile.TemporaryDirectory() as folder:
        files = make_ranks(build, Path(folder))
        for count in (16, 64, RANKS):
            start = time.monotonic()
            process = os.spawnv(os.P_NOWAIT, program, [program, "report", "-o", f"{folder}/report", *files[:count]])
            _, status, usage = os.wait4(process, 0)
            seconds, of_cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
            rows = [line.split() for line in Path(folder, "report").read_text().splitlines()] if status == 0 else []
            if [(row[2], row[-1]) for row in rows if row[:2] == ["all", "kernels"]] != [(str(count), str(count - 1))]:
                raise SystemExit(f"the report on {count} files failed, or does not name the last rank as the slowest")
            print(
                f"{count:4} files: {seconds:.1f} s, {of_cpu:.1f} s of CPU, {1000 * of_cpu / count:.0f} ms a file, "
                f"{usage.ru_maxrss / 1024:.0f} MB"
            )


if __name__ == "__main__":
    main()
