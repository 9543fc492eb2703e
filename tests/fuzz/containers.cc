// Whatever `inspect` reads without another program: host ELF, archives, fatbins, cubins, PTX, zebins and their lines.
#include "target/nvidia/binary/containers.h"

#include "fuzz/fuzz.h"
#include "profile/load/kernels.h"
#include "profile/load/ptx_listing.h"
#include "target/intel/lines.h"
#include "target/nvidia/binary/ptx.h"
#include "target/object/names.h"

namespace warpsight::fuzz {
namespace {

void read_cubin(const binary::Cubin& cubin) {
  const load::EmbeddedPtx ptx(cubin);
  std::vector<std::string> names;
  for (const binary::Function& function : cubin.functions()) {
    if (!function.is_kernel) continue;
    profile::Kernel kernel = load::describe_kernel(cubin, function, cubin.arch());
    names.emplace_back(cubin.find_kernel(kernel.name)->name);
    const binary::KernelCode code = binary::read_kernel_code(cubin, function);
    if (names.size() > 1) continue;
    const sass::Disassembly idle{std::vector<std::string>(code.size() / binary::instruction_bytes, "NOP")};
    const sass::Program program = sass::decode(code, {idle});
    load::add_listing(program, cubin, kernel);
    ptx.listing_of(program);
  }
  binary::short_names(names);
}

void read_zebin(const xe::Zebin& zebin) {
  const xe::Lines lines(zebin);
  for (const xe::KernelInfo& kernel : zebin.kernels) {
    for (uint32_t offset = 0; offset < zebin.elf.section(kernel.section).bytes.size(); offset += 64)
      lines.find(kernel, offset);
  }
}

void read_container(Bytes file) {
  for (const Bytes image : xe::find_zebins(file)) attempt([&] { read_zebin(xe::Zebin(image)); });
  for (const binary::Module& module : binary::find_modules(file)) {
    if (module.kind == binary::Module::Kind::ptx) binary::ptx_kernel_names(as_text(module.unpack()));
    if (module.kind == binary::Module::Kind::cubin) read_cubin(binary::Cubin(module.unpack()));
  }
}

// Most of a file is code and padding, which no reader looks into.
void mutate_container(Buffer& file, Random& random) {
  const Bytes whole = file;
  std::vector<Bytes> tables = {whole};
  for (const std::string_view magic : {ELFMAG, "\x50\xed\x55\xba", "!<arch>"}) {
    for (size_t at = 0; (at = as_text(whole).find(magic, at)) != std::string_view::npos; ++at) {
      attempt([&] {
        tables.push_back(slice(whole, at, 128));
        const binary::ElfFile elf(whole.subspan(at));
        tables.insert(tables.end(), 4, slice(elf.image(), elf.header().e_shoff, elf.sections().size() * 64));
        for (const binary::Section& section : elf.sections()) {
          if (!section.bytes.empty() && !section.name.starts_with(".text")) tables.push_back(section.bytes);
        }
      });
    }
  }
  if (tables.size() == 1) return change_bytes(file, 64);
  change_in_place(file, any_of(tables, random), random);
}

}  // namespace

const Reader containers = {read_container, mutate_container};

}  // namespace warpsight::fuzz
