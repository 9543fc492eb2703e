#include "collect/session/server.h"

#include <warpsight/detail/mark_data.h>

#include <poll.h>

#include <csignal>

#include "base/toolkit.h"
#include "collect/session/last_echoes.h"
#include "collect/session/opencl/results.h"
#include "collect/session/ranks.h"
#include "collect/session/results.h"
#include "collect/wire/socket.h"
#include "profile/libraries.h"
#include "profile/load/kernels.h"
#include "target/nvidia/binary/parameters.h"

namespace warpsight::session {
namespace {

constexpr const char* agent_library = "libwarpsight_cuda_agent.so";
constexpr uint64_t percent_of_memory_for_samples = 2;  // in each process

// Fewer nearly always have registers, and are flushed in one round.
constexpr uint32_t fewest_counters_worth_refining = 33;

// A socket's path is limited to about 100 bytes, and some batch systems set a longer TMPDIR.
constexpr size_t longest_socket_parent = wire::longest_socket_path - 32;
// An agent sends every second.
constexpr std::chrono::seconds patience_for_stragglers{2};

}  // namespace

// One process, served by a thread of its own.
class Server::Connection {
 public:
  Connection(const Service& service, Descriptor socket)
      : service_(service),
        socket_(std::move(socket)),
        replays_(service.disassembler, service.hottest),
        thread_([this] { serve(); }) {}

  // What is already in the socket can still be read.
  void hang_up() { shutdown(socket_.number(), SHUT_RDWR); }

  // The same, at the end of the run.
  void dismiss() {
    pollfd peer{socket_.number(), POLLRDHUP, 0};
    was_still_running_ |= is_measuring() && poll(&peer, 1, 0) == 0;
    hang_up();
  }

  bool is_measuring() const { return has_launched_ && !window_closed_ && !has_hung_up_; }
  bool window_closed() const { return window_closed_; }

  void signal_process(int signal) const {
    if (const pid_t process = has_hung_up_ ? 0 : peer_process(); process > 0) kill(process, signal);
  }

  ProcessRecords finish() {
    thread_.join();
    if (service_.twins != nullptr && !was_still_running_ && service_.settings.probing == wire::Probing::sparing) {
      for (wire::Message& message : run_last_echoes(records_, *service_.twins)) {
        if (const auto* probes = std::get_if<wire::Probes>(&message)) twins_.erase(probes->function);
        keep(std::move(message));
      }
    }
    for (const auto& [function, twin] : twins_) {
      FunctionRecord& record = records_.functions.at(function);
      if (records_.said_goodbye && !record.probes && record.why_not_probed.empty() && !record.shapes.empty())
        record.why_not_probed = too_little_time;
    }
    if (was_still_running_ && !records_.said_goodbye) {
      records_.troubles.push_back(
          {"still-running",
           "a process was still running when the program ended, and went on unprofiled; to profile "
           "all of it, keep it in the foreground, or wait for it"});
    }
    if (service_.journal != nullptr) append(*service_.journal, journal_);
    return std::move(records_);
  }

 private:
  // 0 if it is not known.
  pid_t peer_process() const {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket_.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
  }

  void serve() {
    try {
      records_.launches_kept_in_order = service_.launches_kept_in_order;
      identify_peer(socket_.number(), records_);
      while (std::optional<wire::Message> message = wire::receive_message(socket_.number()))
        handle(std::move(*message));
    } catch (const std::exception& error) {
      records_.troubles.push_back({"bad-records", fmt::format("a process's records are unusable: {}", error.what())});
    }
    has_hung_up_ = true;
    hang_up();
  }

  void keep(wire::Message message) {
    if (service_.journal != nullptr) append(journal_, wire::encode(message));
    records_.take(std::move(message));
  }

  // False if the message is not one of the OpenCL layer's questions.
  bool answer_layer(wire::Message& message) {
    if (std::holds_alternative<wire::OpenClUnit>(message)) {
      keep(std::move(message));
      reply(wire::OpenClUnitRead{});
    } else if (const auto* kernel = std::get_if<wire::OpenClKernel>(&message)) {
      has_launched_ = true;
      keep(*kernel);
      const opencl::KernelRecord& record = *records_.functions.at(kernel->function).opencl;
      const bool chosen = service_.filter.may_accept(kernel->name, record.summary().id);
      reply(wire::FunctionKnown{true, 0, chosen, chosen && service_.settings.counts && record.refusal().empty()});
    } else if (const auto* request = std::get_if<wire::OpenClTwinRequest>(&message)) {
      try {
        reply(records_.functions.at(request->function).opencl->make_twin(*request));
      } catch (const Error& error) {
        keep(wire::NotProbed{request->function, error.what()});
        reply(wire::OpenClTwin{});
      }
    } else {
      return false;
    }
    return true;
  }

  // False if the message is not about a trial.
  bool answer_trial(wire::Message& message) {
    if (const auto* start = std::get_if<wire::TrialStart>(&message); start != nullptr && service_.adviser != nullptr) {
      reply(trial_.emplace(*service_.adviser, *service_.disassembler, service_.samples_addresses)
                .start(*start, records_));
    } else if (auto* question = std::get_if<wire::TrialQuestion>(&message)) {
      reply(trial_.value().answer(std::move(*question), records_));
    } else if (const auto* times = std::get_if<wire::TrialTimes>(&message)) {
      keep(trial_.value().finish(*times));
    } else {
      return false;
    }
    return true;
  }

  void handle(wire::Message message) {
    if (answer_layer(message) || answer_trial(message)) return;
    if (const auto* request = std::get_if<wire::TwinRequest>(&message)) return reply(twin_for(*request));
    if (const auto* question = std::get_if<wire::ReplayQuestion>(&message)) return reply(answer_to(*question));
    if (const auto* refinement = std::get_if<wire::Refinement>(&message)) return reply(refine(*refinement));
    if (std::holds_alternative<wire::Prepare>(message)) return reply(prepare());
    if (const auto* hello = std::get_if<wire::Hello>(&message)) {
      if (hello->version != wire::version) throw Error("its agent is from another version of warpsight");
      reply(service_.settings);
    }
    const auto* seen = std::get_if<wire::FunctionSeen>(&message);
    const std::optional<uint32_t> asked_about = seen != nullptr ? std::optional(seen->function) : std::nullopt;
    if (asked_about) has_launched_ = true;
    if (const auto* started = std::get_if<wire::Started>(&message); started && started->rank != wire::Started::no_rank)
      records_.rank = started->rank;
    if (std::holds_alternative<wire::WindowClosed>(message)) window_closed_ = true;
    if (const auto* device = std::get_if<wire::Device>(&message)) begin_preparing(*device);
    keep(std::move(message));
    if (asked_about) reply(verdict_on(*asked_about));
  }

  void reply(wire::Message message) { wire::send_message(socket_.number(), std::move(message)); }

  wire::ReplayAnswer answer_to(const wire::ReplayQuestion& question) {
    std::string why_not;
    const wire::ReplayAnswer answer = replays_.answer(question, records_, why_not);
    if (!answer.now) keep(wire::NotReplayed{question.function, why_not});
    return answer;
  }

  // The program has yet to make its context, which takes about as long.
  void begin_preparing(const wire::Device& device) {
    std::error_code has_ended;
    program_ = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", peer_process()), has_ended);
    const wire::Settings& settings = service_.settings;
    if (service_.twins != nullptr && settings.counts && settings.window.is_open_from_the_start() && !has_ended)
      service_.twins->begin_preparing(program_, device.sm, service_.filter);
  }

  wire::Prepare prepare() {
    if (service_.twins != nullptr) service_.twins->wait_until_prepared(program_);
    return {};
  }

  // The twin is begun at once, since the agent asks for it only when it has a use for it.
  wire::FunctionKnown verdict_on(uint32_t function) {
    FunctionRecord& record = records_.functions.at(function);
    // The kernels of warpsight's own headers are part of a measurement, which probes would spoil.
    if (record.name.starts_with("_ZN9warpsight6detail")) {
      record.why_not_probed = record.why_not_replayed = "it belongs to warpsight's own headers";
      return {.module_found = record.cubin != nullptr, .module = record.module, .is_own = true};
    }
    if (!record.cubin) return {false, 0, service_.filter.may_accept(record.name, "")};
    const std::string id = load::describe_kernel(*record.cubin, record.function(), record.cubin->arch()).id;
    record.is_chosen = service_.filter.may_accept(record.name, id);
    const bool has_twin = service_.twins != nullptr && (record.is_for_timelines || service_.settings.counts);
    wire::FunctionKnown known{true, record.module, record.is_chosen, record.is_chosen && has_twin};
    const binary::Parameters parameters = binary::read_parameters(*record.cubin, record.function());
    const std::string_view library = profile::library_by_name(record.name);
    known.is_of_a_library = !service_.is_focused && !library.empty() && !profile::is_header_library(library);
    known.has_parameters = parameters.are_known();
    for (const auto& [offset, bytes] : parameters.places) known.parameters.push_back({offset, bytes});
    if (known.wanted && service_.settings.window.is_open_from_the_start()) start_twin(function);
    return known;
  }

  bool has_room_for_samples() const {
    return std::ranges::all_of(records_.devices, [&](const auto& entry) {
      return sample_bytes_ < entry.second.memory_bytes / 100 * percent_of_memory_for_samples;
    });
  }

  wire::FunctionKnown refine(const wire::Refinement& refinement) {
    keep(refinement);
    const FunctionRecord& first = records_.functions.at(refinement.of);
    const bool is_wanted = service_.refines_twins && service_.twins != nullptr && first.cubin && first.counters &&
                           first.probes && first.probes->columns >= fewest_counters_worth_refining &&
                           first.probes->why_no_addresses.empty() && has_room_for_samples();
    if (is_wanted)
      twins_[refinement.function] =
          service_.twins->start(first.cubin, first.function(), TwinMaker::Purpose::counts_and_addresses,
                                TwinMaker::Earlier{*first.probes, *first.counters});
    return {true, first.module, first.is_chosen, is_wanted};
  }

  const std::shared_ptr<TwinMaker::Job>& start_twin(uint32_t function) {
    using Purpose = TwinMaker::Purpose;
    const FunctionRecord& record = records_.functions.at(function);
    const Purpose counting = has_room_for_samples() ? Purpose::counts_and_addresses : Purpose::counts;
    const Purpose purpose = record.is_for_timelines ? Purpose::timelines : counting;
    std::shared_ptr<TwinMaker::Job>& job = twins_[function];
    if (!job || (job->purpose != purpose && !job->earlier))
      job = service_.twins->start(record.cubin, record.function(), purpose);
    return job;
  }

  wire::Twin twin_for(const wire::TwinRequest& request) {
    if (service_.twins == nullptr || !records_.functions.at(request.function).cubin) return {};
    const std::shared_ptr<TwinMaker::Job> job = start_twin(request.function);
    if (request.wait_ms != 0) service_.twins->hurry(job);
    if (!service_.twins->wait_for({&job, 1}, std::chrono::milliseconds(request.wait_ms)))
      return {wire::Twin::State::pending};
    MadeTwin made = job->result.get();
    twins_.erase(request.function);
    made.probes.function = request.function;
    if (made.twin.state == wire::Twin::State::ready) {
      // An echo's twin is on the GPU only while it runs.
      const bool stays = service_.settings.probing != wire::Probing::sparing || made.twin.echo.image.empty() ||
                         made.twin.echo.needs_memory;
      if (stays)
        sample_bytes_ +=
            uint64_t{made.probes.tables} * made.probes.samples_per_table * rewrite::ResultLayout::sample_bytes;
      keep(std::move(made.probes));
    } else {
      keep(wire::NotProbed{request.function, made.refusal});
    }
    return std::move(made.twin);
  }

  const Service& service_;
  Descriptor socket_;
  ProcessRecords records_;
  ReplayChooser replays_;
  std::optional<TrialPlanner> trial_;
  Buffer journal_;
  Path program_;
  std::map<uint32_t, std::shared_ptr<TwinMaker::Job>> twins_;  // begun, and not yet handed over
  uint64_t sample_bytes_ = 0;
  bool was_still_running_ = false;
  std::atomic<bool> has_launched_ = false;
  std::atomic<bool> window_closed_ = false;
  std::atomic<bool> has_hung_up_ = false;
  std::jthread thread_;
};

Server::Server(const Service& service)
    : service_(service),
      folder_(temporary_parent(longest_socket_parent)),
      socket_path_(folder_.path() / "socket"),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  if (!std::filesystem::exists(own_library(agent_library))) {
    throw Error("{} is missing; install warpsight again", own_library(agent_library).string());
  }
  const sockaddr_un address = wire::socket_address(socket_path_);
  if (bind(listener_.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener_.number(), SOMAXCONN) != 0) {
    throw Error("cannot listen on {}: {}", socket_path_.string(), system_error_text());
  }
  acceptor_ = std::thread([this] { accept_connections(); });
}

Server::~Server() {
  if (service_.twins != nullptr) service_.twins->stop();
  stop();
}

std::vector<std::string> Server::environment() const {
  std::vector<std::string> variables = {"CUDA_INJECTION64_PATH=" + own_library(agent_library).string(),
                                        "NVTX_INJECTION64_PATH=" + own_library(agent_library).string(),
                                        fmt::format("{}={}", wire::socket_variable, socket_path_.string())};
  if (service_.settings.spans)
    variables.push_back(fmt::format("{}={}", detail::marks_folder_variable, folder().string()));
  std::ranges::move(opencl_environment(), std::back_inserter(variables));
  return variables;
}

void Server::accept_connections() {
  for (;;) {
    Descriptor accepted(accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC));
    if (accepted.number() >= 0) {
      const std::lock_guard hold(accepting_);
      connections_.emplace_back(service_, std::move(accepted));
    } else if (errno != EINTR && errno != ECONNABORTED) {
      // Later processes are then turned away, and run unprofiled, where they would have waited.
      shutdown(listener_.number(), SHUT_RDWR);
      return;
    }
  }
}

bool Server::window_has_closed() {
  const std::lock_guard hold(accepting_);
  return std::ranges::none_of(connections_, &Connection::is_measuring) &&
         (std::ranges::any_of(connections_, &Connection::window_closed) ||
          wire::monotonic_ns() >= service_.settings.window.closes_ns);
}

void Server::signal_processes(int signal) {
  const std::lock_guard hold(accepting_);
  for (const Connection& connection : connections_) connection.signal_process(signal);
}

void Server::wait_for_stragglers() {
  const auto are_done = [this] {
    const std::lock_guard hold(accepting_);
    return std::ranges::none_of(connections_, &Connection::is_measuring);
  };
  const auto deadline = std::chrono::steady_clock::now() + patience_for_stragglers;
  while (!are_done() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

void Server::stop() {
  shutdown(listener_.number(), SHUT_RDWR);
  if (acceptor_.joinable()) acceptor_.join();
  for (Connection& connection : connections_) connection.dismiss();
}

std::vector<ProcessRecords> Server::finish() {
  stop();
  std::vector<ProcessRecords> processes;
  for (Connection& connection : connections_) processes.push_back(connection.finish());
  connections_.clear();
  if (service_.twins != nullptr) service_.twins->stop();
  return processes;
}

}  // namespace warpsight::session
