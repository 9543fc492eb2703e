from speedups import SUSPICIONS, suspicions_in
from support import PROGRAMS, document


def test_bench_points_out_the_cheats_alone():
    variants = ",".join(["plain", *SUSPICIONS])
    result = document("bench", "--runs", 1, "-n", "{v}", "-L", "v", variants, f"timeout 20 {PROGRAMS}/speedups {{v}}")
    for variant, expected in SUSPICIONS.items():
        own = [one for one in result["diagnostics"] if one["message"].startswith(variant + " ")]
        assert suspicions_in({"diagnostics": own}) == expected, variant
