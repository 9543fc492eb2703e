// nvcc puts fatbins in .nv_fatbin, but libraries also keep fatbins, cubins and zstd frames with a cubin inside
// in ordinary data sections, and load them by hand. So every data section is searched for the three signatures.
#include "target/nvidia/binary/containers.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/compression.h"
#include "target/nvidia/binary/cubin.h"
#include "target/nvidia/binary/fatbin.h"
#include "target/nvidia/binary/ptx.h"

namespace warpsight::binary {
namespace {

constexpr std::string_view zstd_magic = "\x28\xb5\x2f\xfd";
constexpr size_t zstd_start_bytes = 129 << 10;  // a header, and the largest block
constexpr std::string_view linked_section = ".nv_fatbin";
constexpr std::string_view unlinked_section = "__nv_relfatbin";

size_t find_signature(Bytes bytes, std::string_view signature, size_t from) {
  if (from >= bytes.size()) return bytes.size();
  const void* found = memmem(bytes.data() + from, bytes.size() - from, signature.data(), signature.size());
  return found == nullptr ? bytes.size() : static_cast<const uint8_t*>(found) - bytes.data();
}

class Finder {
 public:
  std::vector<Module> modules;

  void add_file(Bytes file) {
    if (is_archive(file)) {
      add_archive(file);
    } else if (is_cubin(file)) {
      add_bare(ElfFile(file).image(), Module::Packing::none);
    } else if (is_elf(file)) {
      add_host_file(ElfFile(file));
    } else if (as_text(file).starts_with(fatbin_magic)) {
      add_fatbins(file);
    } else if (const std::optional<device::Arch> target = ptx_target(as_text(file))) {
      add_group({{Module::Kind::ptx, target, Module::Packing::none, file}});
    } else if (as_text(file).starts_with("!<thin>")) {
      throw Error("a thin archive only names its objects; give those instead");
    } else if (add_embedded(file) == 0) {
      throw Error("not an executable, library, object, archive, fatbin, cubin or PTX file");
    }
  }

 private:
  void allow_unpacking(Module& module) {
    const uint64_t usual = std::min(module.stored.size() * Allowance::usual_ratio, max_decompressed_bytes);
    if (module.packing == Module::Packing::zstd) {
      module.unpacked_size =
          zstd_content_size(module.stored).value_or(module.unpacked_size != 0 ? module.unpacked_size : usual);
    }
    try {
      allowance_.take(module.stored.size(), module.unpacked_size);
    } catch (const Error& error) {
      module.refusal = error.what();
    }
  }

  void add_group(std::vector<Module> group) {
    for (Module& module : group) {
      module.group = groups_;
      module.member = member_;
      if (module.packing != Module::Packing::none) allow_unpacking(module);
      modules.push_back(std::move(module));
    }
    ++groups_;
  }

  size_t add_bare(Bytes stored, Module::Packing packing) {
    add_group({{Module::Kind::cubin, std::nullopt, packing, stored}});
    return stored.size();
  }

  size_t add_fatbin(Bytes bytes) {
    Fatbin fatbin = read_fatbin(bytes);
    add_group(std::move(fatbin.modules));
    return fatbin.size;
  }

  void add_fatbins(Bytes bytes) {
    size_t at = 0;
    while ((at = find_signature(bytes, fatbin_magic, at)) < bytes.size()) at += add_fatbin(bytes.subspan(at));
  }

  void add_archive(Bytes archive) {
    for (const ArchiveMember& member : read_archive(archive)) {
      member_ = member.name;
      try {
        if (is_elf(member.bytes)) add_file(member.bytes);
      } catch (const Error& error) {
        throw Error("member {}: {}", member.name, error.what());
      }
    }
  }

  void add_host_file(const ElfFile& elf) {
    if (elf.sections().empty()) return search(elf.image());
    // A linked program keeps the unlinked code that went into it. An object has nothing else.
    const bool has_linked_code = elf.find_section(linked_section) != nullptr;
    for (const Section& section : elf.sections()) {
      const uint64_t flags = section.header.sh_flags;
      if (section.name == linked_section) {
        add_fatbins(section.bytes);
      } else if (section.name == unlinked_section) {
        if (!has_linked_code) add_fatbins(section.bytes);
      } else if (section.header.sh_type == SHT_PROGBITS && (flags & SHF_ALLOC) != 0 && (flags & SHF_EXECINSTR) == 0) {
        search(section.bytes);
      }
    }
  }

  // The size of the module at the start of `bytes`; 0 if the signature was there by chance.
  size_t add_embedded(Bytes bytes) {
    try {
      if (as_text(bytes).starts_with(fatbin_magic)) return add_fatbin(bytes);
      if (is_cubin(bytes)) return add_bare(ElfFile(bytes).image(), Module::Packing::none);
      if (!as_text(bytes).starts_with(zstd_magic)) return 0;
      const Bytes start = bytes.first(std::min(bytes.size(), zstd_start_bytes));
      if (!is_cubin(peek_zstd(start, sizeof(Elf64_Ehdr)))) return 0;
      if (const Bytes frame = leading_zstd_frame(bytes); !frame.empty()) return add_bare(frame, Module::Packing::zstd);
    } catch (const Error&) {
      // Data that only starts like a module.
    }
    false_starts_.add();
    return 0;
  }

  void search(Bytes bytes) {
    constexpr std::array<std::string_view, 3> signatures = {fatbin_magic, zstd_magic, ELFMAG};
    std::array<size_t, signatures.size()> next{};
    for (size_t at = 0; at < bytes.size();) {
      for (size_t kind = 0; kind < signatures.size(); ++kind) {
        if (next[kind] <= at) next[kind] = find_signature(bytes, signatures[kind], at);
      }
      at = std::ranges::min(next);
      at += std::max<size_t>(add_embedded(bytes.subspan(at)), 1);
    }
  }

  Allowance allowance_;
  FalseStarts false_starts_;
  size_t groups_ = 0;
  std::string member_;
};

}  // namespace

std::vector<Module> find_modules(Bytes file) {
  Finder finder;
  finder.add_file(file);
  return std::move(finder.modules);
}

}  // namespace warpsight::binary
