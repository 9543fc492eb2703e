// The part of the text report that is about one kernel.
#pragma once

#include "formats/terminal.h"
#include "formats/view.h"

namespace warpsight::formats {

class KernelText {
 public:
  KernelText(const profile::Kernel& kernel, const View& view, const SourceLines& sources)
      : kernel_(kernel), view_(view), sources_(sources), rollup_(profile::roll_up(kernel, view.user_code)) {}

  // Its busiest few lines or, without line information, loops. Empty if it was not counted.
  std::string hot_spots() const;
  std::string details() const;

 private:
  std::string facts() const;
  std::string verdict() const;
  std::string stalls() const;
  std::string unexplained() const;
  std::vector<std::string> advice_on(const profile::Instruction& instruction) const;
  std::string shapes() const;
  std::string ranges() const;
  std::string slices(size_t most_rows) const;
  std::vector<std::string> remarks_on(const profile::Instruction& instruction) const;
  std::string grouped_table(Grouping by, size_t most_rows) const;
  std::string listing() const;
  void add_source_lines(Table& table, const profile::Instruction& instruction) const;

  const profile::Kernel& kernel_;
  const View& view_;
  const SourceLines& sources_;
  profile::Rollup rollup_;
};

}  // namespace warpsight::formats
