// Whether a launch leaves alone the data that steers it.
#pragma once

#include "collect/wire/messages.h"

namespace warpsight::agent {

// Whether an echo with these arguments would find the data that the launch did.
bool finds_data_unchanged(const wire::EchoPlan& plan, const wire::Blob& arguments);

}  // namespace warpsight::agent
