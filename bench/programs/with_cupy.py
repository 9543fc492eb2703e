"""Faults of whole programs in CuPy."""

import cupy
from steps import Step, main


def emptied_pool(fixed: bool) -> Step:
    image = cupy.ones((4096, 4096), cupy.float32)

    def step(_: int) -> None:
        cupy.cumsum(image, axis=1)  # HERE emptied_pool allocation-in-loop
        if not fixed:
            cupy.get_default_memory_pool().free_all_blocks()

    return step


def option_prices(fixed: bool) -> Step:
    spot, strike, years = (cupy.full(1 << 24, value, cupy.float32) for value in (30, 35, 2))

    def moneyness(spot: cupy.ndarray, strike: cupy.ndarray, years: cupy.ndarray) -> cupy.ndarray:
        return (cupy.log(spot / strike) + 0.06 * years) / cupy.sqrt(years)  # HERE option_prices fusible-kernels

    chosen = cupy.fuse(moneyness) if fixed else moneyness
    return lambda _: chosen(spot, strike, years)


main(globals(), cupy.cuda.runtime.deviceSynchronize)
