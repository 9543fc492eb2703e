#include "formats/gpuscout/listing.h"

#include "base/text.h"
#include "formats/terminal.h"
#include "target/nvidia/sass/instruction.h"

namespace warpsight::gpuscout {
namespace {

constexpr profile::Place no_place{"no-line-info", 1};
constexpr uint32_t last_line_shown = 1'000'000;  // a #line can name any

}  // namespace

std::string pc_offset(uint32_t offset) { return fmt::format("{:04x}", offset); }

size_t Sources::add(profile::Place place) {
  File& file = files_.try_emplace(std::string(place.file), File{files_.size() + 1}).first->second;
  file.last_line = std::max(file.last_line, place.line);
  return file.number;
}

// A space becomes one that does not break, and a quotation mark an apostrophe.
std::string Sources::name_of(std::string_view file) {
  std::string name;
  for (const char character : formats::printable(file))
    name += character == ' ' ? "\u00a0" : std::string(1, character == '"' ? '\'' : character);
  return name;
}

std::string Sources::ptx_directives() const {
  std::string text;
  for (const auto& [path, file] : files_) text += fmt::format(".file\t{} \"{}\"\n", file.number, name_of(path));
  return text;
}

Json Sources::texts() const {
  Json texts = Json::object();
  for (const auto& [path, file] : files_) {
    const auto found = profile_.sources.find(path);
    std::string text =
        path == no_place.file ? "// No source lines: build with -lineinfo." : "// This file could not be read.";
    if (found != profile_.sources.end()) text = without_byte_order_mark(found->second);
    std::erase(text, '\r');
    const size_t lines = std::ranges::count(text, '\n') + 1;
    texts[name_of(path)] = text.append(std::max<size_t>(lines, file.last_line) - lines, '\n');
  }
  return texts;
}

Listing::Listing(const profile::Kernel& listed, const std::string& key, const profile::UserCode& user_code,
                 Sources& sources)
    : kernel(listed) {
  find_places(user_code);
  for (uint32_t index = 0; index < kernel.listing.instructions.size(); ++index) {
    if (const std::optional<uint32_t> target = target_of(index)) labels_[*target];
  }
  for (size_t number = 0; auto& [index, label] : labels_) label = fmt::format(".L_x_{}", number++);
  write_sass(key, sources);
  write_ptx(key, sources);
}

uint32_t Listing::index_at(uint32_t offset) const {
  return std::ranges::lower_bound(kernel.listing.instructions, offset, {}, &profile::Instruction::offset) -
         kernel.listing.instructions.begin();
}

std::optional<uint32_t> Listing::target_of(uint32_t index) const {
  const sass::Instruction native = sass::parse(kernel.listing.instructions[index].text);
  if (!native.is(sass::Op::BRA, sass::Op::BSSY) || !native.last_number()) return std::nullopt;
  const uint32_t target = index_at(*native.last_number());
  return target < kernel.listing.instructions.size() ? std::optional(target) : std::nullopt;
}

// One that has none takes that of the instruction before it.
void Listing::find_places(const profile::UserCode& user_code) {
  std::vector<std::optional<profile::Place>> of_locations;
  for (const binary::InlineChain& chain : kernel.listing.locations) {
    const binary::SourceFrame& frame = user_code.place_of(chain);
    const bool is_shown = frame.line != 0 && frame.line <= last_line_shown;
    of_locations.push_back(is_shown ? std::optional(profile::Place{frame.file, frame.line}) : std::nullopt);
  }
  profile::Place place = of_locations.empty() ? no_place : of_locations.front().value_or(no_place);
  for (const profile::Instruction& one : kernel.listing.instructions) {
    if (one.location) place = of_locations[*one.location].value_or(place);
    places_.push_back(place);
  }
}

void Listing::write_sass(const std::string& key, Sources& sources) {
  sass = sass_registers = fmt::format(".text.{}:\n", key);
  for (uint32_t index = 0; index < kernel.listing.instructions.size(); ++index) {
    const profile::Instruction& one = kernel.listing.instructions[index];
    if (labels_.contains(index)) sass += label_at(index) + ":\n";
    if (index == 0 || places_[index] != places_[index - 1]) {
      sources.add(places_[index]);
      sass += fmt::format("\t//## File \"{}\", line {}\n", Sources::name_of(places_[index].file), line_of(index));
    }
    std::string text = formats::printable(one.text);
    if (const std::optional<uint32_t> target = target_of(index))
      text = sass::with_target(std::move(text), fmt::format("`({})", label_at(*target)));
    const std::string line = fmt::format("        /*{}*/                   {} ;", pc_offset(one.offset), text);
    sass += line + "\n";
    if (kernel.advice && index < kernel.advice->live_registers.size())
      sass_registers += fmt::format("{:<96}// | {:>3} |     |\n", line, kernel.advice->live_registers[index]);
  }
  sass += "\n";
  sass_registers += "\n";
}

// The GUI shows atomics in PTX alone, so one that has no line there gets a comment to stand on.
void Listing::write_ptx(const std::string& key, Sources& sources) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(kernel.listing.ptx ? trim(kernel.listing.ptx->text) : "", '\n'))
    lines.emplace_back(line);
  const auto is_left_out = [](std::string_view line) {
    return line.empty() || contains(line, ".entry") || contains(line, ".file");
  };
  std::map<size_t, profile::Place> places;  // by index into the lines
  std::multimap<size_t, uint32_t> atomics;
  for (uint32_t index = 0; index < kernel.listing.instructions.size(); ++index) {
    size_t at = kernel.listing.ptx && index < kernel.listing.ptx->lines.size()
                    ? size_t{kernel.listing.ptx->lines[index]} - 1
                    : lines.size();
    const bool has_line = at < lines.size() && !is_left_out(lines[at]) && !lines[at].ends_with(':');
    if (has_line) places.try_emplace(at, places_[index]);
    if (kernel.listing.instructions[index].opcode_class != ir::OpcodeClass::atomic) continue;
    if (!has_line) {
      at = lines.size();
      lines.push_back(
          fmt::format("// no PTX is known for {};", formats::printable(kernel.listing.instructions[index].text)));
    }
    places[at] = places_[index];
    atomics.emplace(at, index);
  }
  if (places.empty()) return;
  ptx = fmt::format(".visible .entry {}(\n", key);
  std::optional<profile::Place> place;
  for (uint32_t at = 0, number = 1; at < lines.size(); ++at) {
    if (is_left_out(lines[at])) continue;
    if (const auto own = places.find(at); own != places.end() && std::exchange(place, own->second) != own->second)
      ptx += fmt::format(".loc\t{} {} 0\n", sources.add(own->second), own->second.line);
    // The GUI finds a label again among its line's words, so only a line that is one word may end as a label does.
    const bool ends_as_label = lines[at].ends_with(':');
    const bool is_label =
        ends_as_label && lines[at].find_first_of("+-, :;.[]") + 1 == lines[at].size() && lines[at].size() > 1;
    ptx += lines[at] + (ends_as_label && !is_label ? " \n" : "\n");
    number += is_label ? 0 : 1;
    for (auto [atomic, end] = atomics.equal_range(at); atomic != end; ++atomic)
      atomics_in_ptx_[atomic->second] = number;
  }
}

}  // namespace warpsight::gpuscout
