#include "collect/measure/memory/footprints.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "collect/measure/memory/indirect.h"

namespace warpsight::measure {
namespace {

constexpr uint64_t footprint_mebibyte = 1 << 20;
constexpr size_t footprint_draws = 400;

// One instruction that reads arrays of one size, which start at these addresses.
Reach drawn_from(const std::vector<uint64_t>& starts, uint64_t bytes, uint32_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Stretch> seen;
  for (size_t draw = 0; draw < footprint_draws; ++draw) {
    const uint64_t start = starts[random() % starts.size()];
    const uint64_t address = static_cast<uint32_t>(start + random() % bytes / 128 * 128);
    seen.push_back({Stretch::plain_memory, address, address + 128});
  }
  return {false, UINT64_MAX, stretches_behind(std::move(seen), footprint_draws)};
}

RC_GTEST_PROP(Footprints, AreFoundWhereverArraysLie, (uint32_t place, uint32_t seed)) {
  const uint64_t bytes = *rc::gen::inRange<uint64_t>(1, 200) * footprint_mebibyte;
  const uint64_t start = uint64_t{place} << 20;
  const auto arrays = find_arrays({{0, drawn_from({start, start + 3 * bytes}, bytes, seed)}});
  RC_ASSERT(std::abs(static_cast<double>(arrays.at(0).bytes) / static_cast<double>(2 * bytes) - 1) < 0.1);
}

TEST(Footprints, NeighboursStayApartAndReadersOfOneArrayJoin) {
  constexpr uint64_t bytes = 32 * footprint_mebibyte;
  Reach written = drawn_from({0}, bytes, 4);
  written.writes = true;
  const auto arrays = find_arrays({{0, drawn_from({0}, bytes, 1)},
                                   {1, drawn_from({bytes}, bytes, 2)},
                                   {2, drawn_from({0}, bytes, 3)},
                                   {3, written}});
  EXPECT_EQ(arrays.at(0), arrays.at(2));
  EXPECT_NE(arrays.at(0).number, arrays.at(1).number);
  EXPECT_NE(arrays.at(0).number, arrays.at(3).number);
}

TEST(Footprints, AreNoLargerThanWhatIsAskedForAndUnknownPastTheAddresses) {
  Reach sparse = drawn_from({0}, 1024 * footprint_mebibyte, 1);
  sparse.bytes_asked = footprint_mebibyte;
  EXPECT_EQ(find_arrays({{0, sparse}}).at(0).bytes, footprint_mebibyte);
  EXPECT_TRUE(find_arrays({{0, drawn_from({0}, 16384 * footprint_mebibyte, 1)}}).empty());
}

// The driver's words for 96 x 50 x 30 x 7 elements of bfloat16.
std::optional<IndirectTraffic::Moved> one_copy(std::string_view text, std::array<uint32_t, 3> box_words,
                                               std::array<uint32_t, 4> corner) {
  const std::array<uint32_t, 16> map = {
      0xaa000000, 0x7fb2, 0x530, 0xc, 0x258,        0x4650,       0,           0, 0x5f,
      0x31,       0x1d,   0x6,   0,   box_words[0], box_words[1], box_words[2]};
  const sass::IndirectAccess access = *sass::indirect_access(sass::parse(text));
  PartSamples samples;
  for (const sass::IndirectAccess::Part& part : access.parts)
    samples.push_back({part.offset ? map.at(*part.offset / 4) : corner.at(part.reg.number - 10)});
  return IndirectTraffic({}).add(0, access, samples, {1, 32, 32});
}

TEST(TensorMaps, GiveTheBytesOfABoxThatLieInTheTensor) {
  constexpr std::string_view tiled = "UTMALDG.4D [UR8], [UR4]";
  EXPECT_EQ(one_copy(tiled, {0x1f000000, 0x2040b}, {})->bytes, 2 * 32 * 12 * 5 * 3);
  EXPECT_EQ(one_copy(tiled, {0x1f000000, 0x2040b}, {80, ~0U, 0, 0})->bytes, 2 * 16 * 11 * 5 * 3);
  EXPECT_EQ(one_copy("UTMALDG.4D.IM2COL [UR8], [UR4], UR16", {0x3f000000, ~0U, 0x7f}, {})->bytes, 2 * 64 * 128);
}

TEST(Textures, HaveNoBytesWhileTheirFormatIsInDoubt) {
  const sass::IndirectAccess fetch = *sass::indirect_access(sass::parse("TLD.LZ R6, R4, R3, UR4, 0x0, 1D"));
  const std::array<Image, 3> images = {{{1, false, 16, 4096}, {2, false, 4, 4096}, {2, false, 1, 4096}}};
  EXPECT_EQ(IndirectTraffic(images).add(0, fetch, {{1}}, {2, 64, 64})->bytes, 64 * 16);
  EXPECT_FALSE(IndirectTraffic(images).add(0, fetch, {{2}}, {2, 64, 64}));
  EXPECT_FALSE(IndirectTraffic(images).add(0, fetch, {{}}, {2, 64, 64}));
}

}  // namespace
}  // namespace warpsight::measure
