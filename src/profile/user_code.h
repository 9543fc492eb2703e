// Tells the user's own source files from libraries', so that a line inside an inlined library function is
// reported at the user's call of it.
#pragma once

#include "profile/host.h"
#include "profile/profile.h"

namespace warpsight::profile {

class UserCode {
 public:
  // `library_globs` add to the toolkit, CUTLASS, Kokkos, RAJA and Python's packages.
  explicit UserCode(std::vector<std::string> library_globs);
  UserCode() : UserCode(std::vector<std::string>()) {}

  bool contains(const std::string& file) const;
  // The innermost frame in the user's code or, if there is none, the outermost.
  const binary::SourceFrame& place_of(const binary::InlineChain& chain) const;
  // The innermost frame of a caller that is the user's. Null if there is none.
  const binary::SourceFrame* place_of(const Caller* caller) const;

 private:
  std::vector<std::string> library_globs_;
};

}  // namespace warpsight::profile
