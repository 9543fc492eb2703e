#include "formats/tool_figures.h"

#include "base/figures.h"
#include "formats/csv_cell.h"

namespace warpsight::formats {
namespace {

using profile::Figure;
using profile::ToolColumn;
using profile::ToolReport;

constexpr size_t tool_rows_in_markdown = 20;

bool is_whole_number(double number) { return number == std::floor(number) && std::abs(number) < 0x1p63; }

std::string tool_number(double number) {
  return is_whole_number(number) && number >= 0 ? grouped(static_cast<uint64_t>(number)) : significant(number, 6);
}

std::string figure_text(const Figure& figure) {
  if (!figure.out_of) return tool_number(figure.value);
  const std::string parts = fmt::format("{} of {}", tool_number(figure.value), tool_number(*figure.out_of));
  return figure.shown() ? fmt::format("{} ({:.1f}%)", parts, 100 * *figure.shown()) : parts;
}

Json with_figure(Json object, const Figure& figure) {
  const auto plain = [](double number) {
    return is_whole_number(number) ? Json(static_cast<int64_t>(number)) : Json(number);
  };
  object["value"] = plain(figure.value);
  if (!figure.out_of) return object;
  object["out_of"] = plain(*figure.out_of);
  set_if_known(object, "share", figure.shown());
  return object;
}

const profile::Instruction& figure_instruction(const profile::Kernel& kernel, uint32_t offset) {
  return *std::ranges::lower_bound(kernel.listing.instructions, offset, {}, &profile::Instruction::offset);
}

std::optional<profile::Place> figure_place(const profile::Kernel& kernel, uint32_t offset, const View& view) {
  const std::optional<uint32_t> location = figure_instruction(kernel, offset).location;
  if (!location) return std::nullopt;
  const binary::SourceFrame& frame = view.user_code.place_of(kernel.listing.locations[*location]);
  return profile::Place{frame.file, frame.line};
}

Passage table_of_totals(const ToolReport& report) {
  Passage table{Passage::Kind::table, {"tool " + report.tool, ">total"}};
  for (const ToolColumn& column : report.columns) table.rows.push_back({column.name, figure_text(column.sum())});
  for (const auto& [name, figure] : report.totals) table.rows.push_back({name, figure_text(figure)});
  return table;
}

// By line or, for an instruction that has none, by offset; the largest in the first column first.
Passage table_of_columns(const ToolReport& report, const profile::Kernel& kernel, const View& view,
                         const SourceLines& sources) {
  using Key = std::pair<std::optional<profile::Place>, uint32_t>;
  using Row = std::vector<std::optional<Figure>>;
  Passage table{Passage::Kind::table, {"place"}};
  std::map<Key, Row> by_place;
  for (size_t index = 0; index < report.columns.size(); ++index) {
    table.lines.push_back(">" + report.columns[index].name);
    for (const auto& [offset, figure] : report.columns[index].by_offset) {
      const std::optional<profile::Place> place = figure_place(kernel, offset, view);
      std::optional<Figure>& sum =
          by_place.try_emplace({place, place ? 0 : offset}, report.columns.size()).first->second[index];
      (sum ? *sum : sum.emplace()) += figure;
    }
  }
  table.lines.emplace_back("source");
  std::vector<std::pair<Key, Row>> rows(by_place.begin(), by_place.end());
  std::ranges::stable_sort(rows, std::greater(),
                           [](const auto& row) { return row.second.front().value_or(Figure()).value; });
  for (const auto& [key, figures] : rows) {
    const auto& [place, offset] = key;
    std::vector<std::string>& cells =
        table.rows.emplace_back(1, place ? short_place(*place) : fmt::format("{:#06x}", offset));
    for (const std::optional<Figure>& figure : figures) cells.push_back(figure ? figure_text(*figure) : "");
    cells.push_back(place ? sources.text_at(*place) : figure_instruction(kernel, offset).text);
  }
  return table;
}

std::vector<Passage> tool_tables(const profile::Kernel& kernel, const View& view, const SourceLines& sources,
                                 size_t most_rows) {
  std::vector<Passage> tables;
  for (const ToolReport& report : kernel.measured.tools) {
    for (Passage table : {table_of_totals(report), table_of_columns(report, kernel, view, sources)}) {
      if (const size_t rows = table.rows.size(); rows > most_rows) {
        table.rows.resize(most_rows);
        table.rows.emplace_back(table.lines.size()).front() = fmt::format("and {} more", rows - most_rows);
      }
      if (!table.rows.empty()) tables.push_back(std::move(table));
    }
  }
  return tables;
}

Json describe_column(const ToolColumn& column, const profile::Kernel& kernel, const View& view) {
  Json object = with_figure({{"name", column.name}}, column.sum());
  std::map<profile::Place, Figure> by_line;
  Json instructions = Json::array();
  for (const auto& [offset, figure] : column.by_offset) {
    if (const std::optional<profile::Place> place = figure_place(kernel, offset, view)) by_line[*place] += figure;
    if (view.instructions && view.lists(kernel, figure_instruction(kernel, offset)))
      instructions.push_back(with_figure({{"offset", offset}}, figure));
  }
  object["lines"] = Json::array();
  for (const auto& [place, figure] : by_line)
    object["lines"].push_back(with_figure({{"file", place.file}, {"line", place.line}}, figure));
  if (view.instructions) object["instructions"] = std::move(instructions);
  return object;
}

}  // namespace

std::string tools_text(const profile::Kernel& kernel, const View& view, const SourceLines& sources, size_t most_rows) {
  std::string text;
  for (const Passage& passage : tool_tables(kernel, view, sources, most_rows)) {
    Table table(passage.lines);
    for (const std::vector<std::string>& row : passage.rows) table.add_row(row);
    text += (text.empty() ? "" : "\n") + table.render(2);
  }
  return text;
}

std::vector<std::string> tool_remarks(const profile::Kernel& kernel, uint32_t offset) {
  std::vector<std::string> remarks;
  for (const ToolReport& report : kernel.measured.tools) {
    for (const ToolColumn& column : report.columns) {
      if (const Figure* figure = profile::entry_at(column.by_offset, offset))
        remarks.push_back(fmt::format("{} {}", column.name, figure_text(*figure)));
    }
  }
  return remarks;
}

std::vector<Passage> tools_markdown(std::span<const profile::Kernel> kernels, const View& view,
                                    const SourceLines& sources) {
  std::vector<Passage> passages;
  for (const profile::Kernel& kernel : kernels) {
    std::vector<Passage> tables = tool_tables(kernel, view, sources, tool_rows_in_markdown);
    if (!tables.empty()) passages.push_back({Passage::Kind::heading, {"Tools on " + kernel.display_name}});
    std::ranges::move(tables, std::back_inserter(passages));
  }
  return passages;
}

void add_tools_json(Json& object, const profile::Kernel& kernel, const View& view) {
  for (const ToolReport& report : kernel.measured.tools) {
    Json entry = {{"name", report.tool}, {"columns", Json::array()}, {"totals", Json::array()}};
    for (const ToolColumn& column : report.columns) entry["columns"].push_back(describe_column(column, kernel, view));
    for (const auto& [name, figure] : report.totals) entry["totals"].push_back(with_figure({{"name", name}}, figure));
    object["tools"].push_back(std::move(entry));
  }
}

Json tools_json(std::span<const profile::Kernel> kernels, const View& view) {
  Json all = Json::array();
  for (const profile::Kernel& kernel : kernels) {
    if (!kernel.measured.tools.empty())
      add_tools_json(all.emplace_back(Json{{"id", kernel.id}, {"name", kernel.name}}), kernel, view);
  }
  return all;
}

ToolCells::ToolCells(std::span<const profile::Kernel> kernels, bool with_totals) {
  for (const profile::Kernel& kernel : kernels) {
    for (const ToolReport& report : kernel.measured.tools) {
      for (const ToolColumn& column : report.columns)
        places_.try_emplace(report.tool + ":" + column.name, places_.size());
      if (!with_totals) continue;
      for (const profile::ToolTotal& total : report.totals)
        places_.try_emplace(report.tool + ":" + total.name, places_.size());
    }
  }
}

std::string ToolCells::headings() const {
  std::vector<std::string_view> names(places_.size());
  for (const auto& [name, place] : places_) names[place] = name;
  std::string text;
  for (const std::string_view name : names) text += "," + csv_cell(name);
  return text;
}

// With no `part_of`, those of the whole kernel.
std::string ToolCells::cells(const profile::Kernel& kernel, const Part& part_of) const {
  std::vector<std::optional<double>> numbers(places_.size());
  for (const ToolReport& report : kernel.measured.tools) {
    const auto put = [&](const std::string& name, const std::optional<Figure>& figure) {
      if (figure) numbers[places_.at(report.tool + ":" + name)] = figure->shown();
    };
    for (const ToolColumn& column : report.columns) put(column.name, part_of ? part_of(column) : column.sum());
    if (part_of) continue;
    for (const auto& [name, figure] : report.totals) put(name, figure);
  }
  std::string text;
  for (const std::optional<double>& number : numbers) text += number ? fmt::format(",{}", *number) : ",";
  return text;
}

std::string ToolCells::of_kernel(const profile::Kernel& kernel) const { return cells(kernel, nullptr); }

std::string ToolCells::of_instruction(const profile::Kernel& kernel, uint32_t offset) const {
  return cells(kernel, [&](const ToolColumn& column) {
    const Figure* figure = profile::entry_at(column.by_offset, offset);
    return figure != nullptr ? std::optional(*figure) : std::nullopt;
  });
}

std::string ToolCells::of_those(const profile::Kernel& kernel,
                                const std::function<bool(const profile::Instruction&)>& belongs) const {
  return cells(kernel, [&](const ToolColumn& column) {
    std::optional<Figure> sum;
    for (const auto& [offset, figure] : column.by_offset) {
      if (belongs(figure_instruction(kernel, offset))) (sum ? *sum : sum.emplace()) += figure;
    }
    return sum;
  });
}

}  // namespace warpsight::formats
