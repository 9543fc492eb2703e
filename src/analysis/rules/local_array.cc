// An array of a thread's own that lives in local memory, because registers cannot be indexed.
#include "analysis/rules/shared/patches.h"
#include "analysis/rules/shared/patterns.h"
#include "base/text.h"

namespace warpsight::analysis {
namespace {

constexpr uint32_t most_bytes_to_select_from = 256;
constexpr uint32_t most_shared_bytes = 96 << 10;

// The stores that do nothing but copy the kernel's parameters to the stack.
Indices copies_of_parameters(const Analysis& analysis, const Accesses& accesses) {
  const Code& code = analysis.code;
  const auto is_parameter = [&](uint32_t at) {
    const std::optional<sass::Source> constant = sass::constant_operand(code.native(at));
    return code.function(at) == sass::Function::move && constant && constant->bank == 0 &&
           constant->number >= analysis.slice.constants.parameters;
  };
  Indices copies;
  for (const Access* access : accesses) {
    const auto holds_parameter = [&](const ir::Use& input) {
      const Indices producers = code.producers(input.value);
      return producers.size() == 1 && is_parameter(producers.front());
    };
    if (!access->reads() && access->origins == 0 &&
        std::ranges::any_of(code.values.uses_of(access->at), holds_parameter))
      copies.push_back(access->at);
  }
  return copies;
}

// Whether nothing is ever stored but the numbers of an initializer.
bool is_table_of_constants(const Analysis& analysis, const Accesses& accesses) {
  const auto stores_literals = [&](const Access* access) { return analysis.slice.origins_of_inputs(access->at) == 0; };
  // A generic pointer picks between variables, and is no index.
  const auto looks_up = [&](const Access* access) {
    return analysis.slice.sites[access->site].form.space == sass::Space::local;
  };
  return !std::ranges::all_of(accesses, &Access::reads) && std::ranges::all_of(accesses, [&](const Access* one) {
    return one->reads() ? looks_up(one) : stores_literals(one);
  });
}

Claims find_local_arrays(const Analysis& analysis) {
  const Accesses all = accesses_where(
      analysis, [&](const Access& one) { return one.space == sass::Space::local && !is_spill(analysis, one); });
  Accesses indexed = all;
  // A callee's frame is at a fixed place too, though that rests on who calls it.
  std::erase_if(indexed, [&](const Access* one) {
    return one->origins == 0 ||
           analysis.slice.sites[one - analysis.accesses.data()].form.registers.base.number == sass::stack_pointer;
  });
  if (indexed.empty()) return {};
  // The accesses at fixed places go too, once the array is in registers.
  Claim claim{instructions_of(all), Strength::proof};
  claim.patch = silencing(claim.instructions);
  const Indices dynamic = instructions_of(indexed);
  claim.anchor = analysis.busiest_of(dynamic);

  const uint32_t bytes = analysis.code.kernel.resources.stack_bytes.value_or(0);
  const bool by_data = std::ranges::any_of(
      indexed, [](const Access* one) { return (one->origins & (origin::opaque | origin::thread)) != 0; });
  claim.change.saved =
      analysis.costs.of(by_data ? claim.instructions : with_their_feeders(analysis, claim.instructions));
  for (const Access* access : indexed) {
    // A loop that walks the array, as to insert into it, has one element at hand in each unrolled step.
    const bool walks = !access->per_trip.empty() && std::cmp_equal(std::abs(access->per_trip.front()), access->bytes);
    if (by_data)
      claim.change.saved -=
          analysis.costs.of_simple(integer, access->at, walks ? 1 : std::clamp(bytes / 4.0, 2.0, 16.0));
  }
  claim.metrics = {{"stack_bytes", bytes}, {"indexed_accesses", indexed.size()}};
  claim.message = fmt::format("an array is indexed by {}, so it lives in local memory ({} bytes of stack); {}",
                              by_data ? "a run-time value" : "a loop that is not unrolled", bytes,
                              how_often(analysis, dynamic, "such access"));
  const Indices copies = copies_of_parameters(analysis, all);
  if (copies.size() >= 2 && std::cmp_equal(copies.size(), std::ranges::count_if(all, std::not_fn(&Access::reads))) &&
      language_of(analysis.code.kernel) == Language::cuda) {
    claim.anchor = copies.front();
    claim.message =
        fmt::format("each thread copies a parameter to local memory ({} bytes of stack), to index it", bytes);
    claim.fix = "Declare the parameter const __grid_constant__, so that it is read where it lies.";
  } else if (language_of(analysis.code.kernel) == Language::cuda && is_table_of_constants(analysis, all)) {
    claim.change.saved = analysis.costs.of(with_their_feeders(analysis, claim.instructions));
    for (const uint32_t at : dynamic) claim.change.saved -= analysis.costs.of_simple(l1, at, 1);
    claim.message =
        fmt::format("each thread writes a table of constants to local memory ({} bytes of stack), to index it", bytes);
    claim.fix = "Declare the table static const, so that all threads read one copy.";
  } else if (!by_data) {
    claim.fix = "Make the loop's bounds compile-time constants and unroll it fully, so that every index is a constant.";
  } else if (bytes <= most_bytes_to_select_from) {
    claim.fix =
        "Index it only with constants: select with a comparison in an unrolled loop, or move it to shared memory "
        "with threadIdx.x as its last index.";
  } else if (uint64_t{bytes} * analysis.launch.block.threads <= most_shared_bytes) {
    claim.fix = "Move it to shared memory, with threadIdx.x as its last index.";
  } else {
    claim.fix = "It is too large for registers or shared memory. Make it smaller, or let the threads share one.";
  }
  return {claim};
}

Claims find_local_arrays_in_listing(const Listing& code) {
  Claims claims;
  for (const Indices& sends :
       code.by_loop([&](uint32_t at) { return code.facts[at].is_in_scratch && !code.is_spill(at); })) {
    claims.push_back(claim_by_share(sends, 0.05,
                                    fmt::format("a private array is kept in scratch memory, and a loop uses it with {}",
                                                counted(sends.size(), "send")),
                                    "Index it only by constants, by unrolling the loops over it, or make it smaller."));
  }
  return claims;
}

}  // namespace

const Rule rules::local_array = {.place = 2,
                                 .name = "local-array",
                                 .fires_on = "An array kept in local memory by a dynamic index",
                                 .find = find_local_arrays,
                                 .find_in_listing = find_local_arrays_in_listing,
                                 .is_for_triton = false};

}  // namespace warpsight::analysis
