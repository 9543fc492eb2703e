// For --rerun: gives the second run the standard input that the first one read. A file is wound back, and a pipe or a
// socket is passed through. A terminal is left to its user.
#pragma once

#include <thread>

#include "base/files.h"

namespace warpsight::session {

class RepeatedInput {
 public:
  static constexpr size_t most_bytes = size_t{1} << 30;

  RepeatedInput();

  // The descriptor that is to be the next run's input.
  int begin_run();
  void end_run();
  // False if the first run read more than was kept.
  bool is_whole() const { return is_whole_; }

 private:
  void pass_through(const std::stop_token& stop, Descriptor to);
  void take(size_t size);

  mode_t kind_ = 0;
  off_t start_ = -1;
  Buffer kept_;
  bool is_whole_ = true;
  Descriptor programs_end_;
  std::jthread feeder_;
};

}  // namespace warpsight::session
