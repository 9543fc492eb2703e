// The recorder's side of the conversation with an agent, and the OpenCL layer's schedule.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.h"
#include "collect/agent/opencl/schedule.h"
#include "collect/session/assemble.h"
#include "collect/wire/codec.h"
#include "profile/store.h"
#include "unit/inputs.h"

namespace warpsight::session {
namespace {

constexpr uint64_t context = 1;

wire::ModuleLoaded module_for(uint32_t id, const std::string& arch) {
  const Bytes image = test::shapes_of_code(arch).elf().image();
  return {id, context, {image.begin(), image.end()}};
}

wire::FunctionSeen seen(uint32_t function, uint64_t handle) {
  return {function, context, handle, "all_registers", 255};
}

TEST(ProcessRecords, TellsKernelsOfOneNameApartByTheirModulesHandle) {
  ProcessRecords records;
  records.take(module_for(1, "sm_80"));
  records.take(wire::ModuleHandle{1, 0x100});
  records.take(module_for(2, "sm_90"));
  records.take(seen(1, 0x100));
  records.take(seen(2, 0x200));
  EXPECT_EQ(records.functions.at(1).cubin->arch().sm, 80U);
  EXPECT_EQ(records.functions.at(2).cubin->arch().sm, 90U);

  records.take(wire::ModuleUnloaded{1});
  records.take(module_for(3, "sm_75"));
  records.take(seen(3, 0x100));
  EXPECT_EQ(records.functions.at(3).cubin->arch().sm, 75U);
}

TEST(ProcessRecords, DoesNotGuessBetweenModules) {
  ProcessRecords records;
  records.take(module_for(1, "sm_80"));
  records.take(module_for(2, "sm_90"));
  records.take(seen(1, 0x100));
  EXPECT_EQ(records.functions.at(1).cubin, nullptr);
  EXPECT_TRUE(contains(records.functions.at(1).why_not_probed, "several modules"));
}

profile::Profile timed_profile() {
  std::vector<ProcessRecords> processes(1);
  const auto launch = [](bool probed, uint64_t nanoseconds) {
    return wire::Launch{1, 0, probed, 1000, 1000 + nanoseconds, {40, 1, 1}, {256, 1, 1}};
  };
  for (wire::Message message : std::vector<wire::Message>{
           wire::Device{0, "a GPU", 90, 132}, module_for(1, "sm_90"), seen(1, 0x100), wire::NotProbed{1, "a reason"},
           wire::Launches{
               {launch(true, 900), launch(false, 10), launch(false, 70), launch(false, 20), launch(false, 40)}}}) {
    processes[0].take(std::move(message));
  }
  return assemble({processes, processes, {}, {}, &test::disassembler()});
}

TEST(Assemble, KeepsProbedTimesApartAndSaysWhatIsMissing) {
  const profile::Profile profile = timed_profile();
  const profile::Kernel& kernel = profile.kernels.at(0);
  EXPECT_EQ(kernel.measured.launches,
            (profile::Launches{5, profile::Timing{4, 140, 30, 10, 70}, profile::Timing{1, 900, 900, 900, 900}}));
  EXPECT_EQ(kernel.estimated_total_ns(), 140U + 30);
  EXPECT_EQ(kernel.measured.configs.at(0).occupancy, (device::Occupancy{1, 8.0 / 64, "registers"}));
  EXPECT_EQ(kernel.measured.collected.at("counts"), (profile::Collection{"skipped", 0, "a reason"}));
  EXPECT_FALSE(profile.complete);
}

TEST(Store, GivesBackWhatWasWritten) {
  profile::Profile written = timed_profile();
  written.kernels[0].listing.instructions[3].counts = {uint64_t{1} << 63, ~uint64_t{0}, 5};
  profile::Kernel& kernel = written.kernels[0];
  kernel.measured.branches = {{16, {7, std::nullopt}}, {32, {std::nullopt, 0}}};
  kernel.measured.work = {{48, {"bytes", "shared", 16}}, {48, {"bytes", "global", 16}}};
  kernel.measured.accesses[48] = {9, {profile::Traffic{8, 4}, std::nullopt, profile::Traffic{0, 0}}, -4, 1.5};
  kernel.measured.ranges = {{{"outer", "inner"}, 2, 50}, {{""}, 1, 10}};
  kernel.measured.slices.push_back({3, std::nullopt, std::vector<profile::Counts>(kernel.listing.instructions.size())});
  kernel.measured.slices[0].counts[5] = {1, 32, 7};
  kernel.listing.instructions[2].control = 0x1ffff;
  kernel.listing.declared = {std::array{32U, 4U, 1U}, 128,      std::nullopt,
                             {0x210, 0x218},          {16, 48}, {{32, 64}, {32, 80}}};
  kernel.listing.ptx = {"ret;", std::vector<uint32_t>(kernel.listing.instructions.size())};
  kernel.listing.ptx->lines[1] = 1;
  kernel.measured.stalls[16] = {{"wait", {9, 4}}, {"selected", {1, 0}}};
  kernel.resources.barriers = 4;
  kernel.measured.configs[0].carveout_bytes = 8192;
  profile::LaunchClass& second =
      kernel.measured.classes.emplace_back(profile::LaunchClass{kernel.measured.configs[0], 32, 77, "a doubt"});
  second.measured = {2, kernel.measured.slices[0].counts, kernel.measured.branches, kernel.measured.accesses};
  kernel.measured.counters = {{"dram__bytes_read.sum", 0.1}};
  kernel.measured.marks = {{"a.cu:3", 32}};
  kernel.measured.spread = {1.5, 0.25, 0.125, 1.1, 0.5};
  kernel.measured.timelines = {{7,
                                1,
                                13,
                                132,
                                {2, 1, 1},
                                {32, 1, 1},
                                1000,
                                1900,
                                2,
                                3,
                                *kernel.measured.spread,
                                500,
                                700,
                                1,
                                {{131, 2, 2, 990, 1800, 810, 1'980'000}},
                                {{0, 131, 63, 0, 990, 1490}, {1, 131, 2, 0, 1100, 1800}},
                                {{1, 0, 1200}}}};
  written.timeline = {
      {"step", "host to device"},
      {{profile::Span::Kind::range, 7, 0, 99, 0, 5, 2000}, {profile::Span::Kind::copy, 7, 1, 13, 1, 10, 20, 4096}},
      3,
      {{std::string("a\0b", 3), -5}}};
  written.run = {{"app"}, 0, 13000, 130001, {{"a GPU", "sm_90", 132, 1'980'000, 3'352'000'000'000, 50 << 20}}};
  written.sources["nul.cu"] = std::string("a\0b\xff", 4);
  const TemporaryFolder folder;
  const Path path = folder.add_file("a profile?.wsp", {});
  profile::write_profile(written, path);
  const profile::Profile read = profile::read_profile(path);
  EXPECT_TRUE(read.kernels == written.kernels);
  EXPECT_TRUE(read.timeline == written.timeline);
  EXPECT_TRUE(read.run == written.run && read.diagnostics == written.diagnostics && read.sources == written.sources);
}

RC_GTEST_PROP(Wire, AMessageComesBack, (const std::string& name, const wire::Blob& image, int64_t addend)) {
  wire::Message sent = wire::Twin{wire::Twin::State::ready, image, {{name, addend, 8, 32, 4}}, {name, ""}, name};
  const wire::Blob bytes = wire::encode(sent);
  const auto twin = std::get<wire::Twin>(wire::decode(Bytes(bytes).subspan(sizeof(uint32_t))));
  RC_ASSERT(twin.image == image && twin.patches.at(0).addend == addend && twin.constants.at(0) == name &&
            twin.counter_symbol == name);
  RC_ASSERT_THROWS_AS(wire::decode(Bytes(bytes).subspan(sizeof(uint32_t),
                                                        *rc::gen::inRange<size_t>(0, bytes.size() - sizeof(uint32_t)))),
                      std::runtime_error);
}

// Lists of 64 KiB and more are written apart from the rest.
RC_GTEST_PROP(Wire, LongListsKeepTheirPlaces, (uint64_t launches, uint8_t fill)) {
  const auto length = rc::gen::element<size_t>(0, 1, 65'535, 65'536, 200'000);
  const wire::Counters counters{7, launches, 9, wire::Blob(*length, fill), wire::Blob(*length, ~fill)};
  wire::Message sent = wire::Reading{counters};
  const wire::Blob bytes = wire::encode(sent);
  RC_ASSERT(bytes.size() == 4 + 1 + 4 + 8 + 8 + 4 + counters.memory.size() + 4 + counters.arguments.size());
  RC_ASSERT(read_at<uint32_t>(bytes, 0) == bytes.size() - 4);
  const wire::Counters back = std::get<wire::Reading>(wire::decode(Bytes(bytes).subspan(4))).counters;
  RC_ASSERT(back.launches == launches && back.memory == counters.memory && back.arguments == counters.arguments);
}

std::vector<uint32_t> probed_launches(uint32_t launches, const std::function<profile::Shape(uint32_t)>& shape_of) {
  layer::Schedule schedule;
  std::vector<uint32_t> probed;
  for (uint32_t launch = 1; launch <= launches; ++launch) {
    if (!schedule.is_due(shape_of(launch))) continue;
    schedule.probed(shape_of(launch));
    probed.push_back(launch);
  }
  return probed;
}

TEST(OpenClSchedule, ProbesEverFewerEvenIfEveryShapeIsNew) {
  EXPECT_EQ(probed_launches(40'000, [](uint32_t) { return profile::Shape(); }),
            std::vector<uint32_t>({1, 32, 1024, 32'768}));
  EXPECT_EQ(probed_launches(40'000, [](uint32_t launch) { return profile::Shape{{launch}}; }).size(),
            layer::Schedule::most_shapes + 4);
}

}  // namespace
}  // namespace warpsight::session
