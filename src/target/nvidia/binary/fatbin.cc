#include "target/nvidia/binary/fatbin.h"

namespace warpsight::binary {
namespace {

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t packed_size;
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t sm;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
  uint64_t unused;
  uint64_t unpacked_size;
};

constexpr uint16_t ptx_kind = 1;
constexpr uint16_t cubin_kind = 2;
constexpr uint64_t lz4_flag = 0x2000;
constexpr uint64_t zstd_flag = 0x8000;
constexpr uint64_t chip_specific_flag = 0x100000;
constexpr uint64_t family_specific_flag = 0x200000;

Module describe(const EntryHeader& entry, Bytes payload) {
  Module module;
  module.kind = Module::Kind::other;
  if (entry.kind == ptx_kind) module.kind = Module::Kind::ptx;
  if (entry.kind == cubin_kind) module.kind = Module::Kind::cubin;
  device::Arch arch{entry.sm};
  if ((entry.flags & family_specific_flag) != 0) arch.suffix = 'f';
  if ((entry.flags & chip_specific_flag) != 0) arch.suffix = 'a';
  module.arch = arch;
  if ((entry.flags & lz4_flag) != 0) module.packing = Module::Packing::lz4;
  if ((entry.flags & zstd_flag) != 0) module.packing = Module::Packing::zstd;
  module.stored = module.packing == Module::Packing::none ? payload : slice(payload, 0, entry.packed_size);
  module.unpacked_size = entry.unpacked_size;
  return module;
}

}  // namespace

Fatbin read_fatbin(Bytes bytes) {
  const auto header = read_at<FatbinHeader>(bytes, 0);
  if (!as_text(bytes).starts_with(fatbin_magic) || header.version != 1 || header.header_size != sizeof header) {
    throw Error("a fatbin's header is corrupt, or of a version that is not known");
  }
  const Bytes entries = slice(bytes, sizeof header, header.entries_size);
  Fatbin fatbin{{}, sizeof header + entries.size()};
  for (size_t at = 0; at < entries.size();) {
    const auto entry = read_at<EntryHeader>(entries, at);
    if (entry.header_size < sizeof entry) throw Error("the header of a fatbin entry is corrupt");
    fatbin.modules.push_back(describe(entry, slice(entries, at + entry.header_size, entry.padded_size)));
    at += entry.header_size + entry.padded_size;
  }
  return fatbin;
}

}  // namespace warpsight::binary
