// The recorder's side of Python's `with warpsight.profile()`. It prints its socket's path and waits. At the block's end
// Python writes the source that has no file, such as a notebook's cells, as one line of JSON.
#pragma once

#include "collect/session/recording.h"

namespace warpsight::cli {

profile::Profile record_block(session::Recording recording);

}  // namespace warpsight::cli
