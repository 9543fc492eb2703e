"""Where a GPU program's time goes, why a kernel is slow, on which line, and what the fix is worth.

with warpsight.profile() as run:
    step()
print(run)
"""

from ._block import profile
from ._notebook import load_ipython_extension, register_if_in_ipython
from ._program import Error
from ._results import Comparison, Report, Run, compare, inspect, open

__all__ = ["Comparison", "Error", "Report", "Run", "compare", "inspect", "load_ipython_extension", "open", "profile"]

register_if_in_ipython()
