#include "collect/agent/cuda/twin.h"

#include <algorithm>
#include <cstring>

namespace warpsight::agent {
namespace {

// What a program can set on a function, and that decides whether or how it launches.
constexpr std::array settable_attributes = {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
                                            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE};

constexpr size_t snapshot_slots = 8;

// 0 for an attribute that this GPU does not have.
int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  Driver::get().function_attribute(&value, attribute, function);
  return value;
}

// Probes may add to a stack. If it outgrows what the context reserves, that grows, and cannot be given back.
void require_room_for_stack(CUfunction twin) {
  constexpr int reserved_at_first = 1024;
  const int stack_bytes = attribute_of(twin, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  if (stack_bytes > reserved_at_first && free_gpu_bytes() < stack_bytes * most_resident_threads + bytes_for_anything)
    check(CUDA_ERROR_OUT_OF_MEMORY, "risk a larger stack for its twin");
}

void apply(const wire::Patch& patch, CUmodule original, wire::Blob& image) {
  CUdeviceptr address = 0;
  check(Driver::get().module_variable(&address, nullptr, original, patch.symbol.c_str()),
        "find the variable " + patch.symbol);
  const uint64_t value = (address + patch.addend) >> patch.shift;
  if (patch.size > sizeof value || patch.image_offset + patch.size > image.size())
    throw std::runtime_error("its twin is corrupt");
  std::memcpy(&image[patch.image_offset], &value, patch.size);
}

// Both modules lay their constants out alike, so neighbours go in one copy.
std::vector<ConstantCopy> find_constants(const std::vector<std::string>& names, CUmodule original_module,
                                         CUmodule module) {
  constexpr size_t widest_padding = 16;
  std::vector<ConstantCopy> copies;
  for (const std::string& name : names) {
    ConstantCopy& copy = copies.emplace_back();
    check(Driver::get().module_variable(&copy.from, &copy.size, original_module, name.c_str()),
          "find the constant " + name);
    check(Driver::get().module_variable(&copy.to, nullptr, module, name.c_str()), "find its twin's constant " + name);
  }
  std::ranges::sort(copies, {}, &ConstantCopy::from);
  std::vector<ConstantCopy> joined;
  for (const ConstantCopy& copy : copies) {
    ConstantCopy* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && copy.from - last->from == copy.to - last->to &&
        copy.from < last->from + last->size + widest_padding) {
      last->size = std::max<size_t>(last->size, copy.from + copy.size - last->from);
    } else {
      joined.push_back(copy);
    }
  }
  return joined;
}

void copy_constants(const std::vector<ConstantCopy>& constants, CUstream stream) {
  for (const ConstantCopy& copy : constants)
    check(Driver::get().copy_on_device(copy.to, copy.from, copy.size, stream), "copy its constants");
}

}  // namespace

PassingTwin::PassingTwin(const wire::Twin& description, Code code, CUmodule original_module, const std::string& name)
    : image_(code == Code::silenced ? description.echo.image : description.image) {
  const Driver& driver = Driver::get();
  for (const wire::Patch& patch : description.patches) {
    if (original_module != nullptr) apply(patch, original_module, image_);
  }
  CUmodule module = nullptr;
  check(driver.load_module(&module, image_.data()), "load its twin");
  module_.reset(module);
  check(driver.module_function(&function_, module, name.c_str()), "load its twin's function");
  check(driver.module_variable(&counters_, &counter_bytes_, module, description.counter_symbol.c_str()),
        "find its twin's counters");
  require_room_for_stack(function_);
  if (code == Code::whole || description.echo.needs_memory)
    constants_ = find_constants(description.constants, original_module, module);
}

CUfunction PassingTwin::function(CUstream own_stream) const {
  copy_constants(constants_, own_stream);
  return function_;
}

wire::Blob PassingTwin::count(CUstream own_stream, const std::function<void(CUfunction)>& launch) {
  check(Driver::get().fill(counters_, 0, counter_bytes_ / sizeof(uint32_t), own_stream), "clear its counters");
  launch(function(own_stream));
  return read_memory(counters_, counter_bytes_, own_stream);
}

Twin::Twin(const wire::Twin& description, CUmodule original_module, CUfunction original, std::string name,
           uint32_t launches_apart, std::atomic<int64_t>* timeline_bytes_left)
    : description_(description),
      original_module_(original_module),
      original_(original),
      name_(std::move(name)),
      image_(description.image),
      count_bytes_(description.count_bytes),
      communicates_(description.communicates),
      snapshots_left_(timeline_bytes_left == nullptr ? launches_apart : 0) {
  for (const wire::Patch& patch : description.patches) apply(patch, original_module, image_);
  if (timeline_bytes_left != nullptr) warp_log_.emplace(description.has_marks, *timeline_bytes_left);
}

void Twin::load(CUstream own_stream) {
  const Driver& driver = Driver::get();
  CUmodule module = nullptr;
  check(driver.load_module(&module, image_.data()), "load its twin");
  module_ = module;
  try {
    check(driver.module_function(&function_, module_, name_.c_str()), "load its twin's function");
    check(driver.module_variable(&counters_, &counter_bytes_, module_, description_.counter_symbol.c_str()),
          "find its twin's counters");
    constants_ = find_constants(description_.constants, original_module_, module_);
    for (const auto attribute : {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES}) {
      if (attribute_of(function_, attribute) != attribute_of(original_, attribute)) {
        throw std::runtime_error("its twin could not launch the same blocks");
      }
    }
    require_room_for_stack(function_);
    if (snapshots_left_ != 0 && snapshot_ring_ == nullptr)
      check(driver.allocate_on_host(&snapshot_ring_, snapshot_slots * count_bytes_, 0),
            "make room for each launch's counts");
    if (counters_put_away_.empty()) return;
    check(driver.copy_to_device(counters_, counters_put_away_.data(), counter_bytes_, own_stream),
          "restore its counts");
    check(driver.wait_for_stream(own_stream), "restore its counts");
    counters_put_away_ = wire::Blob();
  } catch (const std::exception&) {
    unload_module();
    throw;
  }
}

// The memory goes back even if its counts cannot be read.
void Twin::put_away(CUstream own_stream) {
  const std::unique_ptr<Twin, void (*)(Twin*)> afterwards(this, [](Twin* self) { self->unload_module(); });
  counters_put_away_ = read_counters(own_stream);
}

void Twin::unload_module() {
  if (warp_log_) warp_log_->free_buffers();
  if (module_ != nullptr) Driver::get().unload_module(std::exchange(module_, nullptr));
}

CUfunction Twin::function() {
  for (const CUfunction_attribute attribute : settable_attributes) {
    const int wanted = attribute_of(original_, attribute);
    if (wanted == attribute_of(function_, attribute)) continue;
    check(Driver::get().set_function_attribute(function_, attribute, wanted), "give its twin the same attributes");
  }
  return function_;
}

bool Twin::begin_launch(CUstream stream, const Shape& shape) {
  const Driver& driver = Driver::get();
  reclaim_events();
  if (snapshots_left_ != 0 && running_.size() == snapshot_slots) {
    if (communicates_) return false;
    driver.wait_for_event(running_.front().end);
    reclaim_events();
  }
  if (warp_log_ || (communicates_ && snapshot_ring_ != nullptr)) {
    unsigned long long id = 0;
    check(driver.stream_id(stream, &id), "tell its streams apart");
    if (open_launches_ != 0 || (!running_.empty() && id != last_stream_)) return false;
    last_stream_ = id;
  }
  if (!running_.empty() && running_.back().snapshot != nullptr)
    check(driver.stream_wait_event(stream, running_.back().end, 0), "keep its launches apart");
  if (spare_events_.size() <= open_launches_) {
    CUevent event = nullptr;
    check(driver.create_event(&event, CU_EVENT_DISABLE_TIMING), "create an event");
    spare_events_.push_back(event);
  }
  copy_constants(constants_, stream);
  if (warp_log_) warp_log_->begin_launch(counters_, stream, shape);
  ++open_launches_;
  ++generation_;
  return true;
}

void Twin::end_launch(CUstream stream, Totals launched) {
  --open_launches_;
  if (warp_log_) warp_log_->end_launch(launched.launches != 0);
  if (launched.launches == 0) return;
  totals_.launches += launched.launches;
  totals_.threads += launched.threads;
  uint8_t* snapshot = nullptr;
  if (snapshots_left_ != 0) {
    snapshot = static_cast<uint8_t*>(snapshot_ring_) + --snapshots_left_ % snapshot_slots * count_bytes_;
    check(Driver::get().copy_to_host(snapshot, counters_, count_bytes_, stream), "copy a launch's counts");
  }
  running_.push_back({spare_events_.back(), totals_, snapshot});
  spare_events_.pop_back();
  check(Driver::get().record_event(running_.back().end, stream), "follow its launch");
}

void Twin::reclaim_events() {
  for (; !running_.empty(); running_.pop_front()) {
    const auto& [end, totals, snapshot] = running_.front();
    const CUresult state = Driver::get().query_event(end);
    if (state == CUDA_ERROR_NOT_READY) return;
    if (state != CUDA_SUCCESS) throw std::runtime_error(describe(state));
    spare_events_.push_back(end);
    if (snapshot != nullptr)
      snapshots_.push_back({0, totals.launches, totals.threads, {snapshot, snapshot + count_bytes_}});
  }
}

std::optional<Twin::Totals> Twin::totals_if_idle() {
  reclaim_events();
  return running_.empty() && open_launches_ == 0 ? std::optional(totals_) : std::nullopt;
}

void Twin::settle() {
  if (!running_.empty()) Driver::get().wait_for_event(running_.back().end);
}

void Twin::clear_samples(CUstream own_stream) const {
  const size_t words = (counter_bytes_ - count_bytes_) / sizeof(uint32_t);
  if (words != 0) check(Driver::get().fill(counters_ + count_bytes_, 0, words, own_stream), "clear its samples");
  check(Driver::get().wait_for_stream(own_stream), "clear its samples");
}

void Twin::unload() {
  for (CUevent event : spare_events_) Driver::get().destroy_event(event);
  if (snapshot_ring_ != nullptr) Driver::get().free_on_host(snapshot_ring_);
  unload_module();
}

}  // namespace warpsight::agent
