// The columns and totals of users' own tools, in each format. Their findings go with all others.
#pragma once

#include <functional>

#include "formats/json.h"
#include "formats/terminal.h"
#include "formats/text/passage.h"
#include "formats/view.h"

namespace warpsight::formats {

// Empty if no tool added any.
std::string tools_text(const profile::Kernel& kernel, const View& view, const SourceLines& sources, size_t most_rows);
std::vector<std::string> tool_remarks(const profile::Kernel& kernel, uint32_t offset);
std::vector<Passage> tools_markdown(std::span<const profile::Kernel> kernels, const View& view,
                                    const SourceLines& sources);
void add_tools_json(Json& object, const profile::Kernel& kernel, const View& view);
// For each of the kernels that has any: its id, its name and the same.
Json tools_json(std::span<const profile::Kernel> kernels, const View& view);

// The cells that a CSV table has at the end of each row, named TOOL:NAME.
class ToolCells {
 public:
  ToolCells(std::span<const profile::Kernel> kernels, bool with_totals);

  // Each of these has a comma before each cell.
  std::string headings() const;
  std::string of_kernel(const profile::Kernel& kernel) const;
  std::string of_instruction(const profile::Kernel& kernel, uint32_t offset) const;
  std::string of_those(const profile::Kernel& kernel,
                       const std::function<bool(const profile::Instruction&)>& belongs) const;

 private:
  using Part = std::function<std::optional<profile::Figure>(const profile::ToolColumn&)>;
  std::string cells(const profile::Kernel& kernel, const Part& part_of) const;

  std::map<std::string, size_t> places_;
};

}  // namespace warpsight::formats
