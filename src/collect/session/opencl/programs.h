// The recorder's side of one process's OpenCL: its code, the twins of its kernels, and what they counted.
#pragma once

#include "collect/wire/messages.h"
#include "collect/wire/opencl_job.h"
#include "profile/profile.h"
#include "target/spirv/kernel.h"

namespace warpsight::opencl {

inline constexpr const char* device_arch = "opencl";
inline constexpr const char* code_arch = "spirv";

class KernelRecord {
 public:
  // Identity and resources.
  const profile::Kernel& summary() const { return summary_; }
  // Empty if it has a twin, as far as is known.
  const std::string& refusal() const { return refusal_; }
  // If the driver will not build one that counts sub-groups, the width becomes 1 and only work-items are counted.
  wire::OpenClTwin make_twin(const wire::OpenClTwinRequest& request);
  // Gives `kernel` its listing, and the profile the source that is in no file.
  void add_code(profile::Kernel& kernel, profile::Profile& profile) const;
  // From the totals of a twin of this code, for each instruction. Counts that fail their check are an Error.
  std::vector<profile::Counts> fold(const wire::Counters& totals) const;

 private:
  friend class Programs;

  Buffer build(const wire::OpenClTwinRequest& request, uint32_t width) const;

  profile::Kernel summary_;
  std::optional<spirv::Kernel> code_;
  std::string refusal_;
  std::shared_ptr<const std::map<std::string, std::string>> texts_;
  std::vector<wire::OpenClJob::Part> parts_;  // without their modules
  std::vector<uint32_t> widths_on_offer_;
  uint32_t width_to_keep_ = 0;  // if its results depend on it
};

class Programs {
 public:
  void add(wire::OpenClUnit sent);
  std::shared_ptr<KernelRecord> open(const wire::OpenClKernel& kernel);

 private:
  struct Unit {
    wire::OpenClUnit sent;
    std::shared_ptr<const spirv::Module> module;
    std::string failure;
    std::map<std::string, std::string> texts;  // by the name that its lines have
  };

  static void read(Unit& unit);
  void read_code(const wire::OpenClKernel& kernel, KernelRecord& record);

  std::map<uint32_t, Unit> units_;
};

}  // namespace warpsight::opencl
