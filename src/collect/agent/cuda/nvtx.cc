// NVTX loads this library because NVTX_INJECTION64_PATH names it. Each library that uses NVTX has a table of
// functions of its own, and calls InitializeInjectionNvtx2 to have it filled in.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <filesystem>
#include <set>

#include "collect/agent/common/ranges.h"

namespace warpsight::agent {
namespace {

std::string text_of(const char* text) { return text != nullptr ? text : ""; }
std::string text_of(const wchar_t* text) {
  // As wide text it would be converted by the locale, which many programs never set.
  const std::wstring_view wide = text != nullptr ? text : L"";
  return std::filesystem::path(std::u32string(wide.begin(), wide.end())).string();
}

std::string text_of(const nvtxEventAttributes_t* event) {
  switch (event != nullptr ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII: return text_of(event->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE: return text_of(event->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED: return text_of(reinterpret_cast<const char*>(event->message.registered));
    default: return "";
  }
}

// Text that cannot be read must not end the program, nor unbalance its ranges.
template <class Text>
std::string name_of(const Text* text) noexcept {
  try {
    return text_of(text);
  } catch (const std::exception&) {
    return "?";
  }
}

// A handle for a domain or a registered string is the address of its text.
const char* keep_forever(std::string text) {
  static auto* const mutex = new std::mutex;
  static auto* const texts = new std::set<std::string>;
  const std::lock_guard hold(*mutex);
  return texts->insert(std::move(text)).first->c_str();
}

template <class Text>
int push_in(const void* domain, const Text* text) {
  return Ranges::get().push(domain, name_of(text));
}
template <class Text>
int push(const Text* text) {
  return push_in(nullptr, text);
}
int pop_in(const void* domain) { return Ranges::get().pop(domain); }
int pop() { return pop_in(nullptr); }

template <class Text>
nvtxRangeId_t start(const Text* text) {
  return Ranges::get().start(name_of(text));
}
nvtxRangeId_t start_in(const void* /*domain*/, const nvtxEventAttributes_t* event) { return start(event); }
void end(nvtxRangeId_t id) { Ranges::get().end(id); }
void end_in(const void* /*domain*/, nvtxRangeId_t id) { end(id); }

template <class Text>
const void* create_domain(const Text* text) {
  return keep_forever(name_of(text));
}
template <class Text>
const void* register_string(const void* /*domain*/, const Text* text) {
  return keep_forever(name_of(text));
}

class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  void set(unsigned id, auto* function) {
    if (id < size_ && slots_[id] != nullptr) *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

void fill_in(const NvtxExportTableCallbacks& callbacks) {
  FunctionTable plain(callbacks, NVTX_CB_MODULE_CORE);
  plain.set(NVTX_CBID_CORE_RangePushA, &push<char>);
  plain.set(NVTX_CBID_CORE_RangePushW, &push<wchar_t>);
  plain.set(NVTX_CBID_CORE_RangePushEx, &push<nvtxEventAttributes_t>);
  plain.set(NVTX_CBID_CORE_RangePop, &pop);
  plain.set(NVTX_CBID_CORE_RangeStartA, &start<char>);
  plain.set(NVTX_CBID_CORE_RangeStartW, &start<wchar_t>);
  plain.set(NVTX_CBID_CORE_RangeStartEx, &start<nvtxEventAttributes_t>);
  plain.set(NVTX_CBID_CORE_RangeEnd, &end);
  FunctionTable in_domains(callbacks, NVTX_CB_MODULE_CORE2);
  in_domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push_in<nvtxEventAttributes_t>);
  in_domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop_in);
  in_domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start_in);
  in_domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end_in);
  in_domains.set(NVTX_CBID_CORE2_DomainCreateA, &create_domain<char>);
  in_domains.set(NVTX_CBID_CORE2_DomainCreateW, &create_domain<wchar_t>);
  in_domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<char>);
  in_domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<wchar_t>);
}

}  // namespace
}  // namespace warpsight::agent

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  warpsight::agent::fill_in(*callbacks);
  return 1;
}
