#include "profile/load/xe_kernels.h"

#include <fmt/ranges.h>

#include "base/hash.h"
#include "base/pipes.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/toolkit.h"
#include "profile/load/xe_listing.h"
#include "target/intel/lines.h"
#include "target/intel/ocloc.h"
#include "target/intel/syntax.h"
#include "target/object/names.h"
#include "target/spirv/module.h"

namespace warpsight::xe {
namespace {

using Listing = std::vector<profile::Instruction>;

constexpr int library_missing_status = 3;
constexpr std::chrono::minutes decode_deadline(10);

bool is_source(const Path& path, Bytes bytes) {
  // A pipe has no name to tell by.
  const std::string_view piped = path_to_read(path) != path ? as_text(bytes) : "";
  if (piped.find('\0') == piped.npos && contains(piped, "kernel void")) return true;
  return spirv::is_spirv(bytes) || path.extension() == ".cl" || path.extension() == ".CL";
}

// What the compiler leaves after the end of a thread or a function is never run.
std::vector<Listing> read_listings(std::string_view output) {
  std::vector<Listing> listings;
  bool has_ended = false;
  for (const std::string_view line : split(output, '\n')) {
    if (line == "#") listings.emplace_back();
    const std::optional<uint64_t> offset = leading_number(line);
    if (!offset || listings.empty()) continue;
    std::string text = tidied(line.substr(line.find(' ') + 1));
    const Syntax syntax(text);
    const bool does_nothing = syntax.opcode == "nop" || (syntax.opcode == "mov" && contains(text, ") null<"));
    if (syntax.opcode == "illegal" || (has_ended && does_nothing && *offset != 0)) continue;
    has_ended = (syntax.ends_thread || syntax.opcode == "ret") && !syntax.is_predicated;
    listings.back().push_back({static_cast<uint32_t>(*offset), std::move(text)});
  }
  return listings;
}

std::vector<Listing> decode(const Zebin& zebin) {
  if (zebin.target.iga_platform == 0)
    throw Error("{} is not among the supported GPUs, Tiger Lake and later", zebin.target.name);
  const TemporaryFolder folder;
  std::vector<std::string> command = {own_library("xe_decode"), "", std::to_string(zebin.target.iga_platform)};
  for (const KernelInfo& kernel : zebin.kernels)
    command.push_back(folder.add_file(std::to_string(command.size()), zebin.elf.section(kernel.section).bytes));
  std::vector<std::string> libraries = {"libiga64.so.2", "libiga64.so.1", "libiga64.so"};
  if (const std::string chosen = environment_variable("WARPSIGHT_IGA"); !chosen.empty()) libraries = {chosen};
  for (const std::string& library : libraries) {
    command[1] = library;
    const Completed done = run_helper(command, decode_deadline);
    if (done.status == library_missing_status) continue;
    std::vector<Listing> listings = read_listings(done.output);
    if (done.status == 0 && listings.size() == zebin.kernels.size()) return listings;
    if (contains(done.errors, "platform"))
      throw Error("{} does not know {}; a newer one may", library, zebin.target.name);
    throw Error("{} cannot decode it: {}", library,
                done.errors.empty() ? "it crashed" : shortened(split(done.errors, '\n').front(), 200));
  }
  throw Error(
      "Intel's decoder, libiga64, was not found: it comes with ocloc, in the package libigc2 or libigc1, and "
      "WARPSIGHT_IGA names it if it is elsewhere");
}

// The older port has the offset of a spill in its descriptor, in units of 32 bytes.
void add_spill_sizes(const Target& target, profile::Kernel& kernel) {
  binary::Resources& has = kernel.resources;
  std::array<uint32_t, 2> moved{};
  std::optional<uint32_t> end = 0;
  for (const uint32_t offset : kernel.listing.declared.spills) {
    const Syntax send(kernel.listing.instructions[*index_at(kernel, offset)].text);
    const Message message = send.message();
    const bool stores = message.kind == Message::Kind::store;
    const uint32_t bytes = (stores ? message.registers_stored : message.registers_written) * target.register_bytes;
    moved.at(stores ? 0 : 1) += bytes;
    if (!contains(send.comment, "hword scratch") || send.operands.empty()) end.reset();
    if (end) end = std::max<uint32_t>(*end, (send.operands.back().integer().value_or(0) & 0xfff) * 32 + bytes);
  }
  std::tie(has.spill_store_bytes, has.spill_load_bytes) = std::pair(moved[0], moved[1]);
  if (!has.spill_bytes) has.spill_bytes = end;
}

void add_lines(const Lines& lines, const KernelInfo& info, profile::Kernel& kernel) {
  const binary::NameParts name = binary::split_name(binary::demangle(info.name));
  std::map<binary::InlineChain, uint32_t> locations;
  for (profile::Instruction& instruction : kernel.listing.instructions) {
    binary::InlineChain chain = lines.find(info, instruction.offset);
    if (chain.empty()) continue;
    chain.back().function = name.scope + name.base;
    const auto [entry, is_new] = locations.try_emplace(chain, locations.size());
    instruction.location = entry->second;
    if (is_new) kernel.listing.locations.push_back(std::move(chain));
  }
}

profile::Kernel describe(const Zebin& zebin, const KernelInfo& info) {
  profile::Kernel kernel{.name = info.name, .arch = zebin.target.name, .simd_width = info.simd_width};
  kernel.resources = {.registers = info.registers,
                      .static_shared_bytes = info.local_bytes,
                      .stack_bytes = info.private_bytes,
                      .spill_bytes = info.spill_bytes};
  kernel.listing.declared.required_block = info.required_group;
  const std::string identity = fmt::format("{} {} {} {} {}", info.name, kernel.arch, info.registers, info.local_bytes,
                                           content_hash(zebin.elf.section(info.section).bytes));
  kernel.id = short_hash(identity);
  return kernel;
}

void add_zebin(const Path& path, const Zebin& zebin, bool with_listings, profile::Profile& profile) {
  std::vector<Listing> listings(zebin.kernels.size());
  try {
    listings = decode(zebin);
  } catch (const Error& error) {
    if (with_listings)
      profile.note_gap("no-listing", fmt::format("no listing for {}: {}", path.string(), error.what()));
  }
  const Lines lines(zebin);
  for (size_t index = 0; index < listings.size(); ++index) {
    profile::Kernel kernel = describe(zebin, zebin.kernels[index]);
    if (std::ranges::count(profile.kernels, kernel.id, &profile::Kernel::id) != 0) continue;
    kernel.origin = path;
    // Counting the instructions needs the decoder too, since they have two sizes.
    if (!listings[index].empty()) {
      profile::Kernel listed = kernel;
      listed.listing.instructions = std::move(listings[index]);
      analyse_listing(listed);
      add_spill_sizes(zebin.target, listed);
      std::tie(kernel.resources, kernel.instruction_count) = std::pair(listed.resources, listed.instruction_count);
      if (with_listings) add_lines(lines, zebin.kernels[index], kernel = std::move(listed));
    }
    profile.kernels.push_back(std::move(kernel));
  }
}

void add_file(const Path& path, Bytes bytes, const Request& request, bool with_listings, profile::Profile& profile) {
  if (is_older_binary(bytes))
    throw Error("it is in Intel's older format; compile it again with 'ocloc --format zebin'");
  const bool is_compiled = !is_source(path, bytes);
  if (!is_compiled && request.targets.empty())
    throw Error("say which Intel GPU to compile it for, such as --arch dg2, pvc or bmg");
  std::vector<Bytes> images = is_compiled ? find_zebins(bytes) : std::vector<Bytes>();
  for (const std::string& target : is_compiled ? std::vector<std::string>() : request.targets) {
    for (const Buffer& result : compile(path, target, request.build_options))
      std::ranges::copy(find_zebins(result), std::back_inserter(images));
  }
  std::set<std::string> others;
  size_t kernels = 0;
  for (const Bytes image : images) {
    const Zebin zebin(image);
    if (is_compiled && !request.targets.empty() && std::ranges::count(request.targets, zebin.target.name) == 0) {
      others.insert(zebin.target.name);
    } else {
      kernels += zebin.kernels.size();
      add_zebin(path, zebin, with_listings, profile);
    }
  }
  if (kernels == 0 && others.empty()) throw Error("it has no kernel");
  if (kernels == 0) throw Error("no code for the architecture asked for; there is {}", fmt::join(others, ", "));
}

}  // namespace

bool may_name_target(std::string_view name) {
  return !name.empty() && !name.starts_with("sm") && !name.starts_with("compute") && !name.starts_with('-') &&
         name.find_first_not_of("0123456789") != std::string_view::npos;
}

bool is_intel_input(const Path& path, Bytes bytes) {
  return is_zebin(bytes) || is_older_binary(bytes) || is_source(path, bytes);
}

bool holds_zebins(Bytes bytes) { return !find_zebins(bytes).empty(); }

void add_kernels(const Path& path, Bytes bytes, const Request& request, bool with_listings, profile::Profile& profile) {
  try {
    add_file(path, bytes, request, with_listings, profile);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace warpsight::xe
