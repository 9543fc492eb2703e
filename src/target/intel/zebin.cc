#include "target/intel/zebin.h"

#include "base/text.h"

namespace warpsight::xe {
namespace {

constexpr uint16_t intel_gpu_machine = 205;
constexpr uint16_t older_executable_type = 0xff04;
constexpr uint32_t product_note = 1;
constexpr uint32_t version_note = 6;

constexpr uint32_t platform(uint32_t major, uint32_t minor) { return major << 24 | minor; }

struct Chip {
  const char* name;
  uint32_t product;        // all that older compilers give
  uint32_t first_version;  // 1255 for 12.55
  uint32_t last_version;
  uint32_t iga_platform;
};

constexpr auto chips = std::to_array<Chip>({{"tgllp", 29, 1200, 1200, platform(1, 0)},
                                            {"rkl", 30, 1201, 1201, platform(1, 0)},
                                            {"adl-s", 31, 1202, 1202, platform(1, 0)},
                                            {"adl-p", 32, 1203, 1204, platform(1, 0)},
                                            {"dg1", 1210, 1210, 1210, platform(1, 0)},
                                            {"dg2", 1270, 1255, 1257, platform(1, 2)},
                                            {"pvc", 1271, 1260, 1261, platform(1, 4)},
                                            {"mtl", 1272, 1270, 1271, platform(1, 2)},
                                            {"arl-h", 1273, 1274, 1274, platform(1, 2)},
                                            {"bmg", 1274, 2001, 2002, platform(2, 0)},
                                            {"lnl", 1275, 2004, 2004, platform(2, 0)},
                                            {"ptl", 1300, 3000, 3001, platform(3, 0)}});

Target read_target(const binary::ElfFile& elf) {
  std::map<uint32_t, uint32_t> notes;
  const binary::Section* section = elf.find_section(".note.intelgt.compat");
  for (uint64_t at = 0; section != nullptr && at + sizeof(Elf64_Nhdr) <= section->bytes.size();) {
    const auto note = read_at<Elf64_Nhdr>(section->bytes, at);
    at += sizeof note + round_up(note.n_namesz, 4);
    if (note.n_descsz == 4) notes[note.n_type] = read_at<uint32_t>(section->bytes, at);
    at += round_up(note.n_descsz, 4);
  }
  const uint32_t major = notes[version_note] >> 22;
  const uint32_t minor = notes[version_note] >> 14 & 0xff;
  const uint32_t version = major * 100 + minor;
  const auto chip = std::ranges::find_if(chips, [&](const Chip& one) {
    return version != 0 ? version >= one.first_version && version <= one.last_version
                        : one.product == notes[product_note];
  });
  Target target;
  if (chip != chips.end()) {
    target = {chip->name, chip->iga_platform};
  } else if (version != 0) {
    // From Xe2 on, IGA numbers a GPU as its version does, so one that is newer than this table is still decoded.
    target = {fmt::format("xe-{}.{}", major, minor), major >= 20 ? platform(major / 10, major % 10 == 0 ? 0 : 1) : 0};
  } else {
    target = {fmt::format("intel-{}", notes[product_note])};
  }
  if (target.iga_platform >= platform(1, 4)) target.register_bytes = 64;
  return target;
}

std::string_view unquoted(std::string_view text) {
  const bool is_quoted = text.size() >= 2 && (text[0] == '\'' || text[0] == '"') && text.back() == text[0];
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

void read_setting(std::string_view key, std::string_view value, KernelInfo& kernel) {
  const uint32_t number = leading_number(value).value_or(0);
  if (key == "simd_size") kernel.simd_width = number;
  if (key == "grf_count") kernel.registers = number;
  if (key == "slm_size") kernel.local_bytes = number;
  if (key == "spill_size") kernel.spill_bytes = number;
  if (key == "private_size") kernel.private_bytes = number;
  if (key != "required_work_group_size" || !value.starts_with('[')) return;
  const std::vector<std::string_view> sizes = split(value.substr(1), ',');
  if (sizes.size() == 3)
    std::ranges::transform(sizes, kernel.required_group.emplace().begin(),
                           [](auto size) { return leading_number(trim(size)).value_or(1); });
}

// The compiler writes one key to a line, and indents each level by two, so a line's column says whose its key is.
std::vector<KernelInfo> read_info(std::string_view yaml) {
  constexpr size_t kernel_column = 4;
  std::vector<KernelInfo> kernels;
  std::string_view top;
  std::string_view group;
  std::string_view buffer_type;
  for (const std::string_view line : split(yaml, '\n')) {
    const size_t column = line.find_first_not_of(" -");
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string_view key = line.substr(column, colon - column);
    const std::string_view value = unquoted(trim(line.substr(colon + 1)));
    if (column == 0) top = key;
    if (top != "kernels") continue;
    if (line.starts_with("  - ")) kernels.emplace_back();
    if (kernels.empty()) continue;
    KernelInfo& kernel = kernels.back();
    if (column == kernel_column) group = key;
    if (group == "name") kernel.name = value;
    if (group == "execution_env") read_setting(key, value, kernel);
    if (group != "per_thread_memory_buffers") continue;
    if (key == "type") buffer_type = value;
    if (key == "size" && buffer_type == "scratch") kernel.scratch_bytes += leading_number(value).value_or(0);
    if (key == "size" && buffer_type == "global")
      kernel.private_bytes = leading_number(value).value_or(0) * kernel.simd_width;
  }
  return kernels;
}

}  // namespace

bool is_zebin(Bytes bytes) {
  return bytes.size() >= sizeof(Elf64_Ehdr) && binary::is_elf(bytes) &&
         read_at<Elf64_Ehdr>(bytes, 0).e_machine == intel_gpu_machine;
}

bool is_older_binary(Bytes bytes) {
  return bytes.size() >= sizeof(Elf64_Ehdr) && binary::is_elf(bytes) &&
         read_at<Elf64_Ehdr>(bytes, 0).e_type == older_executable_type;
}

std::vector<Bytes> find_zebins(Bytes file) {
  if (is_zebin(file)) return {file};
  std::vector<Bytes> found;
  const std::string_view text = as_text(file);
  binary::FalseStarts false_starts;
  for (size_t at = text.find(ELFMAG); at != std::string_view::npos; at = text.find(ELFMAG, at + 1)) {
    if (!is_zebin(file.subspan(at))) continue;
    try {
      if (const binary::ElfFile elf(file.subspan(at)); elf.find_section(".ze_info") != nullptr) {
        at += found.emplace_back(elf.image()).size() - 1;
        continue;
      }
    } catch (const Error&) {
      // Data that only starts like one.
    }
    false_starts.add();
  }
  return found;
}

Zebin::Zebin(Bytes image) : elf(image), target(read_target(elf)) {
  const binary::Section* info = elf.find_section(".ze_info");
  if (info == nullptr) throw Error("an Intel GPU binary with no .ze_info section");
  kernels = read_info(as_text(info->bytes));
  // It holds functions that kernels call by address.
  std::erase_if(kernels, [](const KernelInfo& kernel) { return kernel.name == "Intel_Symbol_Table_Void_Program"; });
  for (KernelInfo& kernel : kernels) {
    const binary::Section* text = elf.find_section(".text." + kernel.name);
    if (text == nullptr) throw Error("truncated or corrupt: the kernel '{}' has no code", kernel.name);
    kernel.section = text - elf.sections().data();
    if (!kernel.spill_bytes && kernel.scratch_bytes == 0) kernel.spill_bytes = 0;
  }
}

}  // namespace warpsight::xe
