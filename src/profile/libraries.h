// Tells a library's kernels from the user's, so that nobody is told to edit code that they do not have.
//
// Lines decide where there are any: a kernel is the user's if some of it comes from a file of theirs. A library's
// build machine has paths that look like anyone's, so a kernel with a library's name needs that file to be at hand
// too. Without lines only the name is left, and a name that no library is known by is the user's.
#pragma once

#include "profile/user_code.h"

namespace warpsight::profile {

// Such as "cuDNN". Empty for a kernel that the user can edit.
std::string_view library_of(const Kernel& kernel, const Profile& profile, const UserCode& user_code);

// The same by a kernel's name alone.
std::string_view library_by_name(std::string_view name);

// Whether it is of templates, which are compiled into the programs that use them.
bool is_header_library(std::string_view library);
// Whether the file is a library itself, by its name, and not a program that holds a library's kernels.
bool is_library_file(std::string_view path);

}  // namespace warpsight::profile
