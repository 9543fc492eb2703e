#include "collect/measure/requests.h"

#include "target/nvidia/rewrite/readings.h"

namespace warpsight::measure {
namespace {

// The public constants count from 1, so that a member left at 0 is noticed.
template <class T, size_t size>
const T& numbered(const std::array<T, size>& meanings, uint32_t number, std::string_view what) {
  if (number == 0 || number > size) throw Error("{} is no {}", number, what);
  return meanings[number - 1];
}

}  // namespace

uint32_t Requests::register_of(const tool::Probe& request) const {
  const sass::RegisterFile& file = numbered(register_files, request.reg.file, "register file");
  const std::string& text = program_.instructions[request.instruction].text;
  if (request.reg.number >= file.size ||
      !rewrite::readable_registers(program_, request.instruction, request.after != 0)[file[request.reg.number]])
    throw Error("a probe names a register that is not among the {} of '{}'", request.after != 0 ? "writes" : "reads",
                text);
  if (request.kind == WARPSIGHT_RECORD_REGISTER && request.reg.file >= WARPSIGHT_PREDICATE)
    throw Error("a predicate of '{}' cannot be recorded; count the lanes in which it holds", text);
  return file[request.reg.number];
}

void Requests::ask(const tool::Probe& request) {
  using enum rewrite::Probe::Kind;
  using enum sass::Comparison;
  constexpr std::array kinds = {warps, lanes,   lanes_on, lanes_taken, divergent, lanes_where,
                                value, address, time,     lifetime,    address};
  constexpr std::array comparisons = {equal, not_equal, below, at_least, below_signed, at_least_signed};
  if (request.instruction >= program_.instructions.size())
    throw Error("a probe names instruction {}, and there are {}", request.instruction, program_.instructions.size());
  rewrite::Probe probe{request.instruction, numbered(kinds, request.kind, "kind of probe")};
  if (probe.kind == address) {
    const std::string& text = program_.instructions[request.instruction].text;
    if (request.access >= sass::memory_accesses(program_.native[request.instruction]).size())
      throw Error("a probe names an access that '{}' does not have", text);
    probe.operand = request.access;
  }
  if (probe.reads_register()) {
    probe.operand = register_of(request);
    probe.after = request.after != 0;
  }
  if (probe.kind == lanes_where)
    probe.test = {numbered(comparisons, request.comparison, "comparison"), request.mask, request.value};
  probes_.push_back(probe);
}

}  // namespace warpsight::measure
