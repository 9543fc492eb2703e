// Modules, libraries and their functions, from real cubins. A library's module is loaded when a context first needs it.
#include <elf.h>

#include <cstring>

#include "calls.h"
#include "kernels.h"

namespace stand_in {
namespace {

struct Library : Object {
  using Handle = CUlibrary;
  std::vector<uint8_t> image;
  std::map<std::string, std::shared_ptr<Function>> kernels;
};

template <class T>
std::span<const T> table_at(const void* image, size_t offset, size_t bytes) {
  return {reinterpret_cast<const T*>(static_cast<const char*>(image) + offset), bytes / sizeof(T)};
}

bool is_cubin(const void* image) { return std::strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) == 0; }

// The driver is not told its size.
std::vector<uint8_t> copy_image(const void* image) {
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  if (!is_cubin(image)) throw Failure{CUDA_ERROR_INVALID_IMAGE};
  size_t size = std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                         header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
  for (const Elf64_Shdr& section : table_at<Elf64_Shdr>(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr))) {
    if (section.sh_type != SHT_NOBITS) size = std::max(size, section.sh_offset + section.sh_size);
  }
  return {static_cast<const uint8_t*>(image), static_cast<const uint8_t*>(image) + size};
}

void for_each_symbol(const std::vector<uint8_t>& image,
                     const std::function<void(const std::string&, const Elf64_Sym&, const Elf64_Shdr&)>& visit) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image.data());
  const auto sections = table_at<Elf64_Shdr>(image.data(), header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const Elf64_Shdr& table = *std::ranges::find(sections, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  const auto* names = reinterpret_cast<const char*>(&image[sections[table.sh_link].sh_offset]);
  for (const Elf64_Sym& symbol : table_at<Elf64_Sym>(image.data(), table.sh_offset, table.sh_size)) {
    if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < sections.size())
      visit(names + symbol.st_name, symbol, sections[symbol.st_shndx]);
  }
}

std::map<std::string, std::shared_ptr<Function>> make_functions(const std::vector<uint8_t>& image, Context* context) {
  std::map<std::string, std::shared_ptr<Function>> functions;
  for_each_symbol(image, [&](const std::string& name, const Elf64_Sym& symbol, const Elf64_Shdr& section) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
    Function& function = *(functions[name] = machine().create<Function>(context));
    function.name = name;
    for (const auto& [low, high] : table_at<std::array<uint64_t, 2>>(image.data(), section.sh_offset, section.sh_size))
      function.code.push_back(low);
    function.attributes = {{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
                           {CU_FUNC_ATTRIBUTE_NUM_REGS, 16},
                           {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, name == "add_with_stack" ? 16 << 10 : 0}};
  });
  return functions;
}

// A library's module is the program's, whoever has caused its load.
std::shared_ptr<Module> load(Context& context, std::vector<uint8_t> image, CUlibrary library = nullptr) {
  static uint32_t last_id = 0;
  size_t bytes = image.size();
  for_each_symbol(image, [&](auto&, const Elf64_Sym& symbol, auto&) { bytes += symbol.st_size; });
  const std::shared_ptr<Module> module = machine().create<Module>(&context, bytes);
  module->id = ++last_id;
  module->library = library;
  module->functions = make_functions(image, &context);
  for_each_symbol(image, [&](const std::string& name, const Elf64_Sym& symbol, auto&) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
      module->variables[name] = machine().allocate(context, symbol.st_size, 0);
  });
  module->is_agents &= library == nullptr;
  for (const auto& [name, function] : module->functions) {
    function->module = module;
    function->is_agents = module->is_agents;
  }
  for (const auto& [name, variable] : module->variables) variable->is_agents = module->is_agents;
  module->image = std::move(image);
  tell_of_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, *module);
  return module;
}

// Its one kernel does nothing.
std::shared_ptr<Module> compile(Context& context, const std::string& ptx) {
  const std::string_view before_name = ".entry ";
  const size_t start = ptx.find(before_name) + before_name.size();
  const std::shared_ptr<Module> module = machine().create<Module>(&context, ptx.size());
  const std::shared_ptr<Function> function = machine().create<Function>(&context);
  function->name = ptx.substr(start, ptx.find('(', start) - start);
  function->module = module;
  module->functions[function->name] = function;
  tell_of_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, *module);
  return module;
}

// One thread at a time, callbacks and all.
std::shared_ptr<Module> module_of(Context& context, CUlibrary library) {
  static bool is_loading = false;
  machine().wait_until([] { return !is_loading; });
  for (const std::shared_ptr<Module>& module : machine().all<Module>(&context)) {
    if (module->library == library) return module;
  }
  is_loading = true;
  const std::shared_ptr<void> afterwards(nullptr, [](void*) { is_loading = false; });
  return load(context, machine().use<Library>(library)->image, library);
}

template <class Table>
const typename Table::mapped_type& named(const Table& table, const char* name) {
  if (!table.contains(name)) throw Failure{CUDA_ERROR_NOT_FOUND};
  return table.at(name);
}

#if CUDA_VERSION >= 12040
CUresult get_function_name(const char** name, CUfunction function) {
  STAND_IN_CALL(cuFuncGetName, name, function) { *name = machine().use<Function>(function)->name.c_str(); };
}

CUresult count_functions(unsigned* count, CUmodule module) {
  STAND_IN_CALL(cuModuleGetFunctionCount, count, module) { *count = machine().use<Module>(module)->functions.size(); };
}
#endif

}  // namespace

void tell_of_module(CUpti_CallbackId id, const Module& module) {
  CUpti_ModuleResourceData data{module.id, module.image.size(), reinterpret_cast<const char*>(module.image.data())};
  tell_of_resource(id, *module.context, &data);
}

std::shared_ptr<Function> function_in(Context& context, CUfunction function_or_kernel) {
  const std::shared_ptr<Function> found = machine().use<Function>(function_or_kernel);
  return found->module ? found : module_of(context, found->library)->functions.at(found->name);
}

void unload(const std::shared_ptr<Module>& module) {
  tell_of_module(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, *module);
  machine().wait_for_context(*module->context);
  for (const auto& [name, function] : module->functions) machine().destroy(*function);
  for (const auto& [name, variable] : module->variables) machine().destroy(*variable);
  machine().destroy(*module);
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming,
// readability-redundant-declaration): cuda.h has its own style.
#if CUDA_VERSION >= 12040
STAND_IN_SINCE(12040, cuFuncGetName, get_function_name);
STAND_IN_SINCE(12040, cuModuleGetFunctionCount, count_functions);
#endif

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  STAND_IN_CALL(cuModuleLoadData, module, image) {
    machine().wait_for_context(machine().current_context());
    Context& context = machine().current_context();
    *module = handle_of(is_cubin(image) ? load(context, copy_image(image))
                                        : compile(context, static_cast<const char*>(image)));
  };
}

CUresult cuModuleUnload(CUmodule module) {
  STAND_IN_CALL(cuModuleUnload, module) { unload(machine().use<Module>(module)); };
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  STAND_IN_CALL(cuModuleGetFunction, function, module, name) {
    *function = handle_of(named(machine().use<Module>(module)->functions, name));
  };
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  STAND_IN_CALL(cuModuleGetGlobal, address, size, module, name) {
    const Memory& variable = *named(machine().use<Module>(module)->variables, name);
    if (address != nullptr) *address = variable.address;
    if (size != nullptr) *size = variable.size;
  };
}

CUresult cuLibraryLoadData(CUlibrary* handle, const void* image, CUjit_option* jit_options, void** jit_values,
                           unsigned jit_count, CUlibraryOption* options, void** values, unsigned count) {
  STAND_IN_CALL(cuLibraryLoadData, handle, image, jit_options, jit_values, jit_count, options, values, count) {
    const std::shared_ptr<Library> library = machine().create<Library>(nullptr);
    library->image = copy_image(image);
    library->kernels = make_functions(library->image, nullptr);
    *handle = handle_of(library);
    for (const auto& [name, kernel] : library->kernels) kernel->library = *handle;
  };
}

CUresult cuLibraryUnload(CUlibrary handle) {
  STAND_IN_CALL(cuLibraryUnload, handle) {
    const std::shared_ptr<Library> library = machine().use<Library>(handle);
    for (const std::shared_ptr<Module>& module : machine().all<Module>()) {
      if (module->library == handle) unload(module);
    }
    for (const auto& [name, kernel] : library->kernels) machine().destroy(*kernel);
    machine().destroy(*library);
  };
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  STAND_IN_CALL(cuLibraryGetKernel, kernel, library, name) {
    *kernel = static_cast<CUkernel>(named(machine().use<Library>(library)->kernels, name)->handle);
  };
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  STAND_IN_CALL(cuLibraryGetModule, module, library) {
    *module = handle_of(module_of(machine().current_context(), library));
  };
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  STAND_IN_CALL(cuKernelGetFunction, function, kernel) {
    auto* handle = reinterpret_cast<CUfunction>(kernel);
    if (machine().use<Function>(handle)->module) throw Failure{CUDA_ERROR_INVALID_HANDLE};
    *function = handle_of(function_in(machine().current_context(), handle));
  };
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction handle) {
  STAND_IN_CALL(cuFuncGetModule, module, handle) {
    const std::shared_ptr<Function> function = machine().use<Function>(handle);
    if (!function->module) throw Failure{CUDA_ERROR_INVALID_HANDLE};
    *module = handle_of(function->module);
  };
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  STAND_IN_CALL(cuFuncGetAttribute, value, attribute, function) {
    *value = machine().use<Function>(function)->attributes[attribute];
  };
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  STAND_IN_CALL(cuFuncSetAttribute, function, attribute, value) {
    machine().use<Function>(function)->attributes[attribute] = value;
  };
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming,
// readability-redundant-declaration)
