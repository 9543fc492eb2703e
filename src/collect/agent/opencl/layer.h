// The OpenCL layer's state, in the user's process. The program only ever holds the driver's own objects, built from
// its own code; a twin is a second program that it never sees.
#pragma once

#include <condition_variable>
#include <thread>

#include "collect/agent/common/window.h"
#include "collect/agent/opencl/journal.h"

namespace warpsight::layer {

struct Queue {
  bool hides_times = false;                     // the program did not ask for profiling
  std::vector<cl_queue_properties> properties;  // as it gave them
  uint32_t number = 0;
};

class Layer {
 public:
  // Connects at the first call, so a program that only lists the devices is never heard of. Null if no recorder
  // listens, and in a child that was forked later. Never destroyed.
  static Layer* get();

  Registry<cl_program, Program> programs;
  Registry<cl_kernel, Kernel> kernels;
  Registry<cl_command_queue, Queue> queues;
  // Set if the program can give arguments in a way that the layer does not see.
  std::atomic<bool> misses_arguments = false;

  uint32_t next_number() { return ++numbers_; }
  // Before the driver's own call, which may already call the program back.
  void compile(cl_program handle, std::vector<cl_device_id> devices, const char* options,
               const std::vector<wire::OpenClHeader>& headers);
  // Nothing if the launch is left to the caller.
  std::optional<cl_int> launch(const Call& call, cl_event* event);
  void collect() { journal_.collect(); }
  // When the program has waited for the device: sends what has ended, unless it does so very often.
  void after_waiting();

 private:
  Layer(std::unique_ptr<agent::Link> link, wire::Settings settings);

  static void start();
  static void stop_at_exit();
  uint32_t announce(cl_device_id device);
  std::shared_ptr<Function> function_of(cl_kernel handle, const Kernel& kernel, cl_device_id device);
  void announce(Function& function, cl_kernel handle, const Kernel& kernel, cl_device_id device);
  std::shared_ptr<const Twin> twin_if_due(Function& function, const Build& build, const wire::Launch& launch,
                                          const Call& call, cl_device_id device);
  void send_regularly();
  void stop();

  static inline std::atomic<Layer*> the_layer = nullptr;

  std::unique_ptr<agent::Link> link_;
  wire::Settings settings_;
  agent::Window window_;
  Journal journal_;
  std::atomic<uint32_t> numbers_ = 0;
  std::atomic<uint64_t> waited_ns_ = 0;
  std::atomic<uint64_t> early_sends_paid_until_ns_ = 0;
  std::once_flag first_launch_;
  std::atomic<bool> said_size_is_unknown_ = false;
  std::mutex mutex_;
  std::map<cl_device_id, uint32_t> devices_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread sender_;
};

}  // namespace warpsight::layer
