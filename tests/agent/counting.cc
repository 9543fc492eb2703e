// Programs whose launches are hard to count without losing their times: few of them, or unlike each other.
#include "program.h"

namespace scenario {
namespace {

// One launch, whose data is then changed or freed. Prints its total.
void once(const std::string& afterwards) {
  use_primary_context();
  const Module module;
  Total total;
  total.set_more(3000);
  total.add(module["add"], 1000, nullptr, 8);
  if (afterwards == "change") total.set_more(1);
  if (afterwards == "free") must(cuMemFreeAsync(total.more, nullptr));
  if (afterwards == "unload") must(cuModuleUnload(module.handle));
  total.print();
  if (afterwards == "release") must(cuDevicePrimaryCtxRelease(0));
}

// Many small launches, and then a few that have nearly all of the time. They differ in `what`.
void late_and_large(const std::string& what) {
  use_primary_context();
  CUfunction kernel = Module()["add"];
  Total total;
  for (unsigned launch = 0; launch < 206; ++launch) {
    const bool is_large = launch >= 200;
    if (what == "data" && launch == 200) total.set_more(4990);
    total.add(kernel, is_large && what != "data" ? 5000 : 10, nullptr, is_large && what == "shape" ? 512 : 2);
    must(cuCtxSynchronize());
  }
  total.print();
}

}  // namespace

Scenarios scenarios_of_counting() {
  return {{"once", [](auto& given) { once(given.at(0)); }},
          {"late-and-large", [](auto& given) { late_and_large(given.at(0)); }}};
}

}  // namespace scenario
