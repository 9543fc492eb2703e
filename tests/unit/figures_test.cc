// Numbers in text never have an exponent.
#include "base/figures.h"

#include <gtest/gtest.h>

namespace warpsight {
namespace {

TEST(Figures, HaveSignificantDigitsAndNoExponent) {
  EXPECT_EQ(significant(1070.4, 3), "1070");
  EXPECT_EQ(significant(999.7, 3), "1000");
  EXPECT_EQ(significant(66.94, 3), "66.9");
  EXPECT_EQ(significant(-2.5, 3), "-2.5");
  EXPECT_EQ(significant(9.999, 3), "10");
  EXPECT_EQ(significant(0.00001234, 3), "0.0000123");
  EXPECT_EQ(significant(12345678.9, 6), "12345679");
  EXPECT_EQ(significant(0, 3), "0");
}

}  // namespace
}  // namespace warpsight
