// One of the built-in tools, from its own sources, as a user's library. TOOL names its class.
#include "memory/tool.h"
#include "warps/tool.h"

WARPSIGHT_TOOL(warpsight::builtin::TOOL, "outside")
