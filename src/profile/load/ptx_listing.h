// The PTX that ptxas keeps in a cubin built with -lineinfo, cut down to one kernel and tied to its instructions.
#pragma once

#include "profile/profile.h"
#include "target/nvidia/binary/line_table.h"
#include "target/nvidia/sass/program.h"

namespace warpsight::load {

// Points into the cubin.
class EmbeddedPtx {
 public:
  explicit EmbeddedPtx(const binary::Cubin& cubin);

  // Each PTX function that the program has code from, whole. Nothing if the cubin has no PTX.
  std::optional<profile::PtxListing> listing_of(const sass::Program& program) const;

 private:
  using Function = std::vector<std::string_view>;
  struct Position {
    uint32_t function = 0;
    uint32_t line = 0;  // in that function, from 1; 0 if the line is outside all functions
  };

  std::vector<Position> read_functions(std::string_view text);
  Position position_of(const binary::SourceFrame& frame) const;

  binary::LineTable table_;
  std::vector<Function> functions_;
  std::map<std::string_view, std::vector<Position>> positions_;  // of each line, by the name of its section
};

}  // namespace warpsight::load
