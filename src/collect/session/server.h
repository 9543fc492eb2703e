// Serves the agents of one run, over a socket in a private folder.
#pragma once

#include <list>
#include <thread>

#include "collect/measure/counters/replays.h"
#include "collect/session/process_records.h"
#include "collect/session/trials.h"
#include "collect/session/twin_maker.h"
#include "profile/selection.h"

namespace warpsight::session {

struct Service {
  wire::Settings settings;
  const profile::KernelFilter& filter;
  TwinMaker* twins = nullptr;  // null if nothing is to be probed
  Buffer* journal = nullptr;   // gets every message, process after process
  // For choosing the launches to replay: see ReplayChooser.
  const sass::Disassembler* disassembler = nullptr;
  const std::set<std::string>* hottest = nullptr;
  size_t launches_kept_in_order = 0;  // of each function
  const Adviser* adviser = nullptr;   // null unless fixes are to be tried
  bool samples_addresses = false;
  bool refines_twins = false;
  bool is_focused = false;  // the user has chosen kernels or a stretch of the run, so a library's count too
};

class Server {
 public:
  explicit Server(const Service& service);
  ~Server();

  // What a program needs in its environment to be profiled.
  std::vector<std::string> environment() const;
  const Path& socket_path() const { return socket_path_; }
  // Where programs leave what they collect through <warpsight/marks.cuh>.
  const Path& folder() const { return folder_.path(); }
  // Whether every process that has launched a kernel has sent all that was in the window.
  bool window_has_closed();
  // To those that are still connected, since the command may be a script that does not pass it on.
  void signal_processes(int signal);
  // After the program's end: its workers may still be sending their last records. It waits only a moment.
  void wait_for_stragglers();
  // Takes what has been sent, and waits for nothing more.
  std::vector<ProcessRecords> finish();

 private:
  class Connection;

  void accept_connections();
  void stop();

  const Service& service_;
  TemporaryFolder folder_;
  Path socket_path_;
  Descriptor listener_;
  std::mutex accepting_;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

}  // namespace warpsight::session
