#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "base/compression.h"
#include "base/files.h"
#include "target/nvidia/binary/containers.h"
#include "target/nvidia/binary/line_table.h"
#include "target/object/names.h"
#include "unit/inputs.h"

namespace warpsight::binary {
namespace {

void read_everything(Bytes file) {
  for (const Module& module : find_modules(file)) {
    if (module.kind != Module::Kind::cubin) continue;
    const Cubin cubin(module.unpack());
    const LineTable lines(cubin);
    for (const Function& function : cubin.functions()) {
      cubin.resources(function);
      read_kernel_code(cubin, function);
    }
  }
}

size_t any_offset(size_t size) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, size)); }

RC_GTEST_PROP(Readers, RefuseACubinThatIsCutShort, ()) {
  const Bytes whole = test::shapes_of_code("sm_90").elf().image();
  RC_ASSERT_THROWS_AS(read_everything(whole.first(any_offset(whole.size()))), Error);
}

RC_GTEST_PROP(Readers, FailOnlyWithAnErrorWhateverIsDamaged, (const std::vector<uint8_t>& damage)) {
  const Cubin& cubin = test::shapes_of_code(*rc::gen::element<std::string>("sm_75", "sm_120"));
  Buffer file(cubin.elf().image().begin(), cubin.elf().image().end());
  // The tables, since most of the file is code that no reader looks into.
  std::vector<Bytes> tables = {cubin.elf().image().first(sizeof(Elf64_Ehdr)),
                               cubin.elf().image().subspan(cubin.elf().header().e_shoff)};
  for (const Section& section : cubin.elf().sections()) {
    if (!section.bytes.empty() && !section.name.starts_with(".text")) tables.push_back(section.bytes);
  }
  const Bytes table = *rc::gen::elementOf(tables);
  for (const uint8_t byte : damage) file[table.data() - cubin.elf().image().data() + any_offset(table.size())] = byte;
  try {
    read_everything(file);
  } catch (const Error& error) {
    RC_ASSERT(std::strlen(error.what()) > 0U);
  }
}

TEST(Readers, RefuseAFrameThatClaimsATerabyte) {
  // The magic number; a header with an 8-byte size; one raw block, empty and the last.
  const Buffer bomb = {0x28, 0xb5, 0x2f, 0xfd, 0xc0, 0x00, 0, 0, 0, 0, 0, 1, 0, 0, 0x01, 0, 0};
  EXPECT_THROW(decompress_zstd(bomb), Error);
  EXPECT_THROW(decompress_lz4(bomb, uint64_t{1} << 40), Error);
}

TEST(Attributes, AreWrittenAsTheyWereRead) {
  for (const Section& section : test::shapes_of_code("sm_90").elf().sections()) {
    if (!holds_attributes(section)) continue;
    EXPECT_EQ(write_attributes(read_attributes(section.bytes)), Buffer(section.bytes.begin(), section.bytes.end()))
        << section.name;
  }
}

TEST(Names, AreSplitAndShortened) {
  const NameParts parts = split_name(demangle("_ZN2ns5scaleIfLi4EEEvPT_"));
  EXPECT_EQ(std::vector({parts.scope, parts.base, parts.arguments, parts.parameters}),
            std::vector<std::string>({"ns::", "scale", "<float, 4>", "(float*)"}));
  EXPECT_EQ(
      short_names({"_ZN2ns5scaleIfLi4EEEvPT_", "_Z3addPf", "_Z3addPi", "_ZN1a3runEv", "_ZN1b3runEv", "plain", "plain"}),
      std::vector<std::string>({"scale<float, 4>", "add(float*)", "add(int*)", "a::run", "b::run", "plain", "plain"}));
}

TEST(Names, OfSyclKernelsAreTheirTypes) {
  EXPECT_EQ(
      short_names({"_ZTS9VectorAdd", "_ZTSZ4mainEUlN4sycl3_V17nd_itemILi1EEEE_",
                   "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_EUlNS0_7nd_itemILi1EEEE0_",
                   "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_E4Gemm", "_ZTSZ3addIfEvRN4sycl3_V15queueEEUlT_E_"}),
      std::vector<std::string>(
          {"VectorAdd", "main::lambda#1", "main::lambda#1::lambda#2", "Gemm", "add<float>::lambda#1"}));
}

std::string instance(const std::vector<uint8_t>& arguments) {
  std::string name = "_Z4gemmI";
  for (const uint8_t argument : arguments) name += fmt::format("Li{}E", argument);
  return name + "fEvv";
}

TEST(Names, KeepTheArgumentThatDiffersInAVeryLongList) {
  std::vector<uint8_t> arguments(600, 7);
  const std::string first = instance(arguments);
  arguments[400] = 9;
  EXPECT_EQ(short_names({first, instance(arguments)}), std::vector<std::string>({"gemm<..., 7>", "gemm<..., 9>"}));
}

RC_GTEST_PROP(Names, StayShortAndDistinct, (const std::set<std::vector<uint8_t>>& instances)) {
  std::vector<std::string> names(instances.size());
  std::ranges::transform(instances, names.begin(), instance);
  const std::vector<std::string> brief = short_names(names);
  RC_ASSERT(std::set(brief.begin(), brief.end()).size() == names.size());
  for (const std::string& name : brief) RC_ASSERT(name.size() <= 80U);
}

}  // namespace
}  // namespace warpsight::binary
