"""What `compare` must say of each variant of gpu/programs/speedups.cu, beside the plain one."""

SUSPICIONS = {
    "side-stream": ["suspect-unawaited"],
    "half-of-the-rows": ["suspect-less-work"],
    "short-sums": ["suspect-less-work"],
    "no-activation": ["suspect-dropped-kernel"],
    "cached": ["suspect-dropped-kernel"],
    "tiled": [],
    "fused": [],
    "half-precision": [],
    "more-threads": [],
    "joined-stream": [],
}


def suspicions_in(comparison):
    return [one["code"] for one in comparison["diagnostics"] if one["code"].startswith("suspect-")]
