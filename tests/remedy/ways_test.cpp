#include "remedy/ways.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuwhy::remedy {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::Le;

constexpr std::size_t ring_bytes = std::size_t{32} << 20U;

auto with_helpers(unsigned count) { return Field(&Way::helpers, count); }

TEST(Ways, NoneTakesMoreThanThereIs) {
  for (unsigned helpers = 0; helpers <= 32; ++helpers) {
    const auto fits =
        AllOf(Field(&Way::helpers, Le(helpers)), Field(&Way::ring_bytes, Le(ring_bytes)));
    EXPECT_THAT(upload_ways(ring_bytes, helpers), Each(fits));
    EXPECT_THAT(download_ways(ring_bytes, helpers), Each(fits));
  }
}

TEST(Ways, OnlyALargeCrewAlsoTriesDownloadingWithFewer) {
  EXPECT_THAT(download_ways(ring_bytes, 15),
              ElementsAre(with_helpers(13), with_helpers(7), with_helpers(13)));
  EXPECT_THAT(download_ways(ring_bytes, 7), ElementsAre(with_helpers(7), with_helpers(7)));
}

}  // namespace
}  // namespace gpuwhy::remedy
