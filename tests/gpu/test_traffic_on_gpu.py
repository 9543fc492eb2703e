"""Bulk copies, tensor maps, textures and surfaces, on this GPU."""

import indirect_traffic
from support import PROGRAMS, by_name


def test_bytes_are_those_of_the_source(profile):
    kernels = by_name(profile([PROGRAMS / "indirect_traffic"])[1])
    for name in indirect_traffic.MOVES:
        indirect_traffic.check(kernels[name])
