"""Small files that claim or hold far more than they should are refused, within a cap on memory and on CPU time."""

import os
import resource
import shutil
import sqlite3
import struct
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from support import FIXTURES, document, warpsight

MIB = 1 << 20
LZ4, ZSTD = 0x2000, 0x8000
SECTION = struct.Struct("<IIQQQQIIQQ")


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (768 * MIB, 768 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    # Each thread takes address space for its stack and its heap.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def refusal(content, command="inspect"):
    Path("bomb").write_bytes(content)
    return warpsight(command, "bomb", status=2, preexec_fn=capped).stderr


def zstd_frame(start, zeros, states_size=True):
    """As RFC 8878 has it: a raw block, then blocks that repeat one byte 128 Ki times."""
    header = b"\x28\xb5\x2f\xfd" + (b"\xc0\x38" + struct.pack("<Q", len(start) + zeros) if states_size else b"\x00\x38")
    repeats = ((1 << 17 << 3 | 2).to_bytes(3, "little") + b"\0") * (zeros >> 17)
    return header + (len(start) << 3).to_bytes(3, "little") + start + repeats + b"\x01\0\0"


def lz4_block(size):
    """One literal, a match that repeats it, and the five literals that must come last."""
    steps, rest = divmod(size - 25, 255)
    return b"\x1f\0\x01\0" + b"\xff" * steps + bytes([rest]) + b"\x50" + bytes(5)


def fatbin(*entries):
    """Each entry is its flags, its content, and the size that it claims."""
    body = b"".join(
        struct.pack("<HHIQIIIIIIQQQ", 2, 0x101, 64, len(packed), len(packed), 0, 0, 90, 0, 0, flags, 0, size) + packed
        for flags, packed, size in entries
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def with_section(image, name, content, flags=0, new_name=None):
    """The ELF image, with other content in a section. A new name must be no longer than the old."""
    image = bytearray(image)
    [table], (count, names) = struct.unpack_from("<Q", image, 0x28), struct.unpack_from("<HH", image, 0x3C)
    headers = [list(SECTION.unpack_from(image, table + 64 * index)) for index in range(count)]
    for index, header in enumerate(headers):
        at = headers[names][4] + header[0]
        if image.startswith(name + b"\0", at):
            image[at : at + len(name)] = (new_name or name).ljust(len(name), b"\0")
            header[2], header[4], header[5] = flags, len(image), len(content)
            SECTION.pack_into(image, table + 64 * index, *header)
            return bytes(image) + content
    raise AssertionError(name)


@pytest.mark.parametrize("size", [600 * MIB, 1000 * MIB, 64 << 30])
def test_zstd_in_a_fatbin_or_bare(cubin, size):
    start = cubin.read_bytes()[:64]
    for content in (
        fatbin((ZSTD, zstd_frame(start, size), size)),
        fatbin((ZSTD, zstd_frame(start, size), 100)),
        fatbin((ZSTD, zstd_frame(start, size, states_size=False), size)),
        fatbin((ZSTD, zstd_frame(start, size, states_size=False), 100)),
        zstd_frame(start, size),
        zstd_frame(start, size, states_size=False),
    ):
        assert "limit" in refusal(content)


def test_lz4_in_a_fatbin():
    assert "the limit is" in refusal(fatbin((LZ4, lz4_block(600 * MIB), 600 * MIB)))
    assert "the limit is" in refusal(fatbin((LZ4, lz4_block(100), 1000 * MIB)))
    assert "corrupt LZ4" in refusal(fatbin((LZ4, lz4_block(600 * MIB), 100)))


def test_many_that_are_each_within_the_limit_cost_the_others_nothing(cubin):
    bombs = [(ZSTD, zstd_frame(b"", 200 * MIB), 200 * MIB)] * 1000
    Path("bomb").write_bytes(fatbin(*bombs, (0, cubin.read_bytes(), 0)))
    doc = document("inspect", "--resources", "bomb", preexec_fn=capped)
    assert (doc["status"], len(doc["kernels"])) == ("partial", 3)
    assert any("the limit is" in one["message"] for one in doc["diagnostics"])


def test_a_large_array_of_zeros_is_no_bomb(cubin):
    Path("large").write_bytes(fatbin((ZSTD, zstd_frame(cubin.read_bytes(), 100 * MIB), 0)))
    assert document("inspect", "--resources", "large", preexec_fn=capped)["status"] == "complete"


@pytest.fixture(scope="module")
def deflated_zeros():
    """1,000 MiB of them. After a full flush, each piece of a stream is like the one before."""
    packer = zlib.compressobj()
    first, piece = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + piece * 999 + b"\x03\0" + struct.pack(">HH", 1000 * MIB % 65521, 1)


@pytest.mark.parametrize("form", ["elf", "gnu"])
def test_compressed_debug_sections(cubin, deflated_zeros, form):
    if form == "elf":
        changes = struct.pack("<IIQQ", 1, 0, 1000 * MIB, 1) + deflated_zeros, 0x800
    else:
        changes = b"ZLIB" + struct.pack(">Q", 1000 * MIB) + deflated_zeros, 0, b".zdebug_info"
    Path("bomb").write_bytes(with_section(cubin.read_bytes(), b".debug_frame", *changes))
    doc = document("inspect", "bomb", preexec_fn=capped)
    assert (doc["status"], len(doc["kernels"])) == ("partial", 3)
    assert f"claim to hold {1000 * MIB}" in doc["diagnostics"][0]["message"]


def test_the_same_bytes_many_times_over(cubin):
    header = bytearray(cubin.read_bytes()[:64])
    struct.pack_into("<QQ", header, 0x20, 0, 64)
    struct.pack_into("<HHHH", header, 0x38, 0, 64, 50_000, 1)
    assert "cover it more than" in refusal(header + SECTION.pack(0, 1, 2, 0, 0, 64 * 50_000, 0, 0, 1, 0) * 50_000)
    host = struct.pack("<4s3B9xHHI28x6H", b"\x7fELF", 2, 1, 1, 2, 62, 1, 64, 0, 0, 0, 0, 0)  # x86-64, with no sections
    assert "start like GPU code" in refusal(host + header * 20_000)


def test_ptx_on_one_line():
    assert "no kernel" in refusal(b".version 8.0\n.target sm_90\n" + b".entry" * 2_000_000)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            "DROP TABLE sources; CREATE TABLE sources(file); INSERT INTO sources VALUES ('a'), ('b');"
            "ALTER TABLE sources ADD text AS (zeroblob(900000000))",
            "computed",
        ),
        (
            "DELETE FROM slices; WITH RECURSIVE n(i) AS (VALUES(0) UNION ALL SELECT i + 1 FROM n LIMIT 8000)"
            "INSERT INTO slices SELECT 0, i, i, NULL FROM n;"
            "INSERT INTO instructions(kernel, offset) SELECT 0, 1000000 + slice FROM slices",
            "its slices come to more than",
        ),
    ],
    ids=["computed", "slices"],
)
def test_a_profile_that_holds_more_than_its_pages(script, cause):
    with closing(sqlite3.connect(shutil.copy(FIXTURES / "version3.wsp", "edited"))) as database:
        database.executescript(script)
    assert cause in refusal(Path("edited").read_bytes(), "report")
