// What the fuzzers share. Each feeds one reader, which may refuse its input with an Error and must not fail otherwise.
#pragma once

#include <random>

#include "base/files.h"

namespace warpsight::fuzz {

using Random = std::mt19937_64;

struct Reader {
  void (*read)(Bytes input);
  // A change that knows the format, since a blind one hardly ever gets past the first check.
  void (*mutate)(Buffer& input, Random& random);
  bool runs_nvdisasm = false;  // so a blind change, which may hit the code, would cost half a second
};

extern const Reader containers, attributes, disassembly, spirv_modules, instcount_reports, records, profiles;

// An Error if it is empty.
auto& any_of(auto& list, Random& random) {
  if (std::empty(list)) throw Error("nothing to change");
  return *std::next(std::begin(list), random() % std::size(list));
}

// Near the old one, small, or at the edge of some integer type.
uint64_t other_number(uint64_t old, Random& random);
// libFuzzer's own changes, which know the constants that the reader has compared its input with.
void change_bytes(Buffer& bytes, size_t growth);
// Changes a stretch of `part`, which lies in `whole`, and moves nothing.
void change_in_place(Buffer& whole, Bytes part, Random& random);
// For readers that take a path. Each call replaces the content of the same file.
Path as_file(Bytes content);

// So that one step's refusal does not hide the next step.
void attempt(const auto& step) {
  try {
    step();
  } catch (const Error&) {
    // The right answer to bad input.
  }
}

}  // namespace warpsight::fuzz
