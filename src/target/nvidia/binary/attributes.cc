#include "target/nvidia/binary/attributes.h"

#include <limits>

namespace warpsight::binary {
namespace {

constexpr size_t header_size = 4;
constexpr uint32_t spill_annotation = 1;

std::vector<size_t> every_nth_word(const Attribute& attribute, size_t first, size_t step) {
  std::vector<size_t> words;
  for (size_t word = first; word < attribute.word_count(); word += step) words.push_back(word);
  return words;
}

// An annotation is a kind and an offset. Kinds other than a spill go on with the length of a text, and the text.
std::vector<size_t> annotation_offset_words(const Attribute& attribute) {
  std::vector<size_t> words;
  for (size_t at = 0; at < attribute.word_count();) {
    words.push_back(at + 1);
    at += attribute.word(at) == spill_annotation ? 2 : 3 + round_up(attribute.word(at + 2), 4) / 4;
  }
  return words;
}

}  // namespace

std::vector<Attribute> read_attributes(Bytes section) {
  std::vector<Attribute> attributes;
  for (size_t at = 0; at + header_size <= section.size(); at += header_size) {
    Attribute& attribute = attributes.emplace_back();
    attribute.format = section[at];
    attribute.id = section[at + 1];
    attribute.value = read_at<uint16_t>(section, at + 2);
    if (attribute.format != Attribute::sized_format) continue;
    append(attribute.payload, slice(section, at + header_size, attribute.value));
    at += round_up(std::exchange(attribute.value, 0), 4);
  }
  return attributes;
}

Buffer write_attributes(const std::vector<Attribute>& attributes) {
  Buffer section;
  for (const Attribute& attribute : attributes) {
    if (attribute.payload.size() > std::numeric_limits<uint16_t>::max()) throw Error("an attribute grew too long");
    const bool sized = attribute.format == Attribute::sized_format;
    section.push_back(attribute.format);
    section.push_back(attribute.id);
    append(section, bytes_of(sized ? static_cast<uint16_t>(attribute.payload.size()) : attribute.value));
    append(section, attribute.payload);
    section.resize(round_up(section.size(), 4));
  }
  return section;
}

std::optional<std::vector<size_t>> instruction_offset_words(const Attribute& attribute) {
  if (attribute.payload.empty()) return std::vector<size_t>();
  switch (attribute.id) {
    case attribute::exit_offsets:
    case 0x1d:  // S2RCTAID_INSTR_OFFSETS
    case 0x25:  // LD_CACHEMOD_INSTR_OFFSETS
    case 0x27:  // ATOM_SYS_INSTR_OFFSETS
    case 0x28:  // COOP_GROUP_INSTR_OFFSETS
    case 0x2d:  // ATOMF16_EMUL_INSTR_OFFSETS
    case 0x31:  // INT_WARP_WIDE_INSTR_OFFSETS
    case attribute::syscall_offsets:
    case 0x47:  // SW_WAR_MEMBAR_SYS_INSTR_OFFSETS
    case 0x57:  // STACK_CANARY_TRAP_OFFSETS
    case 0x59:  // LOCAL_CTA_ASYNC_STORE_OFFSETS
      return every_nth_word(attribute, 0, 1);
    case 0x2e:  // ATOM16_EMUL_INSTR_REG_MAP
    case 0x44:  // UNUSED_LOAD_BYTE_OFFSET
      return every_nth_word(attribute, 0, 2);
    case 0x39:  // MBARRIER_INSTR_OFFSETS
      return every_nth_word(attribute, 0, 4);
    case attribute::annotations: return annotation_offset_words(attribute);
    case attribute::indirect_branch_targets: {
      std::vector<size_t> words;
      for (const BranchTable& table : read_branch_tables(attribute)) words.push_back(table.branch_word);
      return words;
    }
    case attribute::max_threads:
    case attribute::externs:
    case attribute::required_threads:
    case attribute::frame_size:
    case attribute::min_stack_size:
    case attribute::max_stack_size:
    case attribute::register_count:
    case attribute::cuda_api_version:
    case 0x0a:  // PARAM_CBANK
    case 0x0c:  // CBANK_PARAM_OFFSETS
    case 0x17:  // KPARAM_INFO
    case 0x1e:  // CRS_STACK_SIZE
    case 0x29:  // COOP_GROUP_MASK_REGIDS
    case 0x36:  // SW_WAR
    case 0x38:  // NUM_MBARRIERS
    case 0x3d:  // CTA_PER_CLUSTER
    case 0x3f:  // MAX_CLUSTER_RANK
    case 0x45:  // KPARAM_INFO_V2
    case 0x4f:  // AT_ENTRY_FRAGMENTS
      return std::vector<size_t>();
    default: return std::nullopt;
  }
}

std::vector<BranchTable> read_branch_tables(const Attribute& indirect_branch_targets) {
  std::vector<BranchTable> tables;
  for (size_t at = 0; at < indirect_branch_targets.word_count();) {
    BranchTable& table = tables.emplace_back();
    table.branch_word = at;
    const uint32_t count = indirect_branch_targets.word(at + 2);
    for (at += 3; table.targets.size() < count; ++at) table.targets.push_back(indirect_branch_targets.word(at));
  }
  return tables;
}

std::vector<uint32_t> read_spill_offsets(const Attribute& annotations) {
  std::vector<uint32_t> offsets;
  for (const size_t word : annotation_offset_words(annotations)) {
    if (annotations.word(word - 1) == spill_annotation) offsets.push_back(annotations.word(word));
  }
  return offsets;
}

}  // namespace warpsight::binary
