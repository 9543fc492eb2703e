"""A finding's figures and its fix fit the code at hand, on each architecture."""

import pytest

from support import compiled, document

# The type, the expression, and what to write for it.
POWERS = [
    ("double", "pow(x, 2.0)", "x * x for pow(x, 2)"),
    ("double", "pow(x, 3)", "x * x * x for pow(x, 3)"),
    ("double", "pow(x, -1.5)", "1 / (x * sqrt(x)) for pow(x, -1.5)"),
    ("double", "pow(x, 12) - pow(x + 1, 6)", "products of squares for pow(x, 6)"),
    ("double", "pow(x, y) + pow(x + 1, 2)", "x * x for pow(x, 2)"),
    ("float", "powf(x, 2)", "x * x for powf(x, 2)"),
    ("float", "powf(x, 0.5f)", "sqrtf(x) for powf(x, 0.5)"),
    ("float", "pow(x, 2)", "x * x for pow(x, 2)"),
    ("double", "pow(x, y) + (x + 2)", None),
    ("double", "pow(2.0, x)", None),
    ("double", "pow(x, 1.4)", None),
    ("float", "powf(x, y) * (x + 3)", None),
]
SUM = """\
extern "C" __global__ void k{number}(const {type}* __restrict__ in, {type}* out, int items, {type} y) {{
  {type} sum = 0;
  for (int item = 0; item < items; ++item) {{
    const {type} x = in[threadIdx.x] - in[item];
    sum += {expression};
  }}
  out[threadIdx.x] = sum;
}}
"""
# The statement, the atomics that a block of 256 threads makes on each address, and how the fix starts.
ATOMICS = [
    ("atomicAdd(out, in[I]);", 256, "Sum over the warp with shuffles and over the block"),
    ("atomicAdd(out + I / 16, in[I]);", 16, "Sum over the 16 lanes that share an address"),
    ("atomicMax((int*)out + I / 8, __float_as_int(in[I]));", 8, "Combine over the 8 lanes"),
    ("atomicAdd(out + threadIdx.x % 4, in[I]);", 64, "Sum over the warp with shuffles and over the block"),
    ("for (int row = 0; row < 12; ++row) atomicAdd(out + I, in[row * 4096 + I]);", 12, "Sum in a register, and make"),
]
TAPS = "const int at = in[I] * 9; const float part = in[I] * 9 - at; const auto* cells = ({}*)table + at;"
SHARED_SUMS = (
    "__shared__ float sums[256]; sums[threadIdx.x] = 0; __syncthreads();"
    "for (int k = 0; k < n; ++k) atomicAdd(sums + {}, in[k * 4096 + I]); __syncthreads(); out[I] = sums[threadIdx.x];"
)
# A rule, a kernel's body, and how the fix of its warning starts. None where the code only looks like the fault.
LOOKALIKES = [
    (
        "local-array",
        "const float gains[] = {.1f, .7f, .3f, .9f, .2f, .8f, .4f, .6f, .5f, 3, 4, 5, 6, 7, 8, 9};"
        "float sum = 0; for (int k = 0; k < n; ++k) sum += gains[table[k + I] & 15]; out[I] = sum;",
        "Declare the table static const",
    ),
    (
        "local-array",
        "float bins[16] = {}; for (int k = 0; k < n; ++k) bins[table[k + I] & 15] += 1; out[I] = bins[n & 15];",
        "Index it only with constants",
    ),
    (
        "divergent-branch",
        "if (I % 4 == 0) { float x = in[I]; for (int k = 0; k < n; ++k) x = x * x + 1; out[I] = x; }",
        "The thread's index decides",
    ),
    (
        "divergent-branch",
        "const int column = blockIdx.x * 16 + threadIdx.x % 16, row = blockIdx.y * 16 + threadIdx.x / 16;"
        "if (column > row) { float x = in[I]; for (int k = 0; k < n; ++k) x = x * x + 1; out[I] = x; }",
        None,
    ),
    ("retrying-atomic", SHARED_SUMS.format("0"), "Combine the values of those lanes first"),
    ("retrying-atomic", SHARED_SUMS.format("threadIdx.x"), None),
    ("wants-texture", TAPS.format("float") + "out[I] = cells[0] * (1 - part) + cells[1] * part;", "Bind the array"),
    ("wants-texture", TAPS.format("double") + "out[I] = cells[0] * (1 - part) + cells[1] * part;", None),
    ("wants-texture", TAPS.format("float") + "out[I] = cells[n] - cells[0];", None),
]
INDEX = "#define I (blockIdx.x * 256 + threadIdx.x)\n"


def findings_in(source, arch, *rules):
    cubin = compiled(source, "-lineinfo", arch=arch)
    kernels = document("inspect", cubin, "--block", 256, *(f"--rule={rule}" for rule in rules))["kernels"]
    return [kernel["findings"] for kernel in sorted(kernels, key=lambda kernel: int(kernel["name"][1:]))]


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_constant_powers_are_written_out(arch):
    source = "".join(SUM.format(number=at, type=one[0], expression=one[1]) for at, one in enumerate(POWERS))
    found = findings_in(source, arch, "precise-math", "accidental-fp64")
    for number, ((_, expression, replacement), findings) in enumerate(zip(POWERS, found, strict=True)):
        warnings = [one for one in findings if one["severity"] == "warning"]
        assert [one["line"] for one in warnings] == ([8 * number + 5] if replacement else []), expression
        assert all(replacement in one["fix"] for one in warnings), expression


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_atomics_on_one_address_are_counted_by_word(arch):
    source = INDEX + "".join(
        f'extern "C" __global__ void k{at}(const float* __restrict__ in, float* out) {{ {one[0]} }}\n'
        for at, one in enumerate(ATOMICS)
    )
    for (statement, crowd, fix), [finding] in zip(ATOMICS, findings_in(source, arch, "hot-atomic"), strict=True):
        assert finding["metrics"]["atomics_per_address_and_block"] == crowd, statement
        assert finding["fix"].startswith(fix), statement


@pytest.mark.parametrize(("rule", "body", "fix"), LOOKALIKES)
def test_a_fault_is_told_from_what_looks_like_it(rule, body, fix):
    source = INDEX + f'extern "C" __global__ void k0(const float* in, const int* table, float* out, int n) {{ {body} }}'
    [findings] = findings_in(source, "sm_90", rule)
    shown = [one for one in findings if one["severity"] == "warning" or "interpolation" in one["message"]]
    assert [one["fix"][: len(fix or "")] for one in shown] == ([fix] if fix else [])
