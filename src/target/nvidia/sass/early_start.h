// nvdisasm takes 0.4 s to start, and a program waits that long at the first launch of each kernel. So a few are
// started before there is code for them, and held just before they read it.
#pragma once

#include <future>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "base/files.h"
#include "base/subprocess.h"

namespace warpsight::sass {

class EarlyStarts {
 public:
  EarlyStarts(size_t count, std::chrono::seconds deadline) : count_(count), deadline_(deadline) {}

  // Runs `command` on a file that holds `input`, and starts more of it for later calls. Nothing if none had been
  // started, as on a file system without leases, or if it takes longer than `patience`.
  std::optional<Completed> run(const std::vector<std::string>& command, Bytes input,
                               std::chrono::milliseconds patience = std::chrono::minutes(1));

 private:
  class Held {
   public:
    Held(std::vector<std::string> command, std::chrono::seconds deadline);
    Held(const Held&) = delete;
    ~Held() { stop_.request_stop(); }

    bool is_stale() const;
    std::optional<Completed> finish(Bytes input, std::chrono::milliseconds patience);

   private:
    TemporaryFolder folder_;
    std::stop_source stop_;
    std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
    std::shared_future<Completed> completed_;
    std::future<Descriptor> input_;  // last, since only closing it lets the process end
  };

  size_t count_;
  std::chrono::seconds deadline_;
  std::mutex mutex_;
  std::map<std::vector<std::string>, std::list<Held>> waiting_;
};

}  // namespace warpsight::sass
