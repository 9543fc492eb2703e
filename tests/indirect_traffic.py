"""What each kernel of gpu/programs/indirect_traffic.cu moves, from its source."""

import pytest

ARRAY = 256 << 20
TABLE = 4 << 20
# Bytes of global memory that are asked for, that arrive from L2, and that come from DRAM; and those written.
MOVES = {
    "bulk_copy": (2 * ARRAY, ARRAY, ARRAY, ARRAY),
    "tensor_copy": (2 * ARRAY, ARRAY, ARRAY, ARRAY),
    "multicast": (ARRAY, 2 * ARRAY, ARRAY, 0),
    "linear_texture": (ARRAY, ARRAY, ARRAY, 0),
    "blur_to_surface": (6 * ARRAY, None, ARRAY, ARRAY),
    "shared_by_blocks": (256 * TABLE, 256 * TABLE, TABLE, 0),
}


def check(kernel):
    asked, from_l2, from_dram, written = MOVES[kernel["name"]]
    traffic = kernel["traffic"]
    assert kernel["totals"]["bytes_requested_by_space"]["global"] == asked * kernel["collected"]["counts"]["launches"]
    assert from_l2 is None or traffic["l2_read_bytes"] == pytest.approx(from_l2, rel=0.01)
    assert traffic["l2_write_bytes"] == pytest.approx(written, rel=0.01)
    assert traffic["dram_read_bytes"] == pytest.approx(from_dram, rel=0.05)
    # The last of it is still in L2 when the kernel ends.
    assert 0.85 * written <= traffic["dram_write_bytes"] <= written
