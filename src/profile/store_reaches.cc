#include "profile/store_reaches.h"

namespace warpsight::profile {

void write_reaches(Database& database, const Profile& profile) {
  database.execute(R"(
CREATE TABLE reaches(kernel INTEGER, class INTEGER, "offset" INTEGER, array INTEGER, array_bytes INTEGER,
                     bytes INTEGER, delivered_bytes INTEGER);
)");
  Statement rows = database.prepare_insert("reaches");
  for (size_t number = 0; number < profile.kernels.size(); ++number) {
    const auto write = [&](std::optional<size_t> launches, const std::map<uint32_t, Access>& accesses) {
      for (const auto& [offset, access] : accesses) {
        if (!access.array && !access.moved) continue;
        rows.run(number, launches, offset, member_of(access.array, &Array::number),
                 member_of(access.array, &Array::bytes), member_of(access.moved, &Moved::bytes),
                 member_of(access.moved, &Moved::delivered));
      }
    };
    const Kernel& kernel = profile.kernels[number];
    write(std::nullopt, kernel.measured.accesses);
    for (size_t index = 0; index < kernel.measured.classes.size(); ++index)
      write(index, kernel.measured.classes[index].measured.accesses);
  }
}

void read_reaches(Database& database, Profile& profile) {
  size_t number = 0;
  std::optional<size_t> launches;
  uint32_t offset = 0;
  std::optional<uint32_t> array;
  uint64_t array_bytes = 0;
  std::optional<uint64_t> bytes;
  uint64_t delivered = 0;
  for (Statement rows = database.prepare(
           "SELECT kernel, class, \"offset\", array, array_bytes, bytes, delivered_bytes FROM reaches");
       rows.next(number, launches, offset, array, array_bytes, bytes, delivered);) {
    require(number < profile.kernels.size(), "reaches");
    Kernel& kernel = profile.kernels[number];
    require(!launches || *launches < kernel.measured.classes.size(), "reaches");
    std::map<uint32_t, Access>& accesses =
        launches ? kernel.measured.classes[*launches].measured.accesses : kernel.measured.accesses;
    require(accesses.contains(offset), "reaches");
    if (array) accesses[offset].array = {*array, array_bytes};
    if (bytes) accesses[offset].moved = {*bytes, delivered};
  }
}

}  // namespace warpsight::profile
