#include "remedy/pipeline.hpp"

#include <gtest/gtest.h>

namespace gpuwhy::remedy {
namespace {

TEST(UploadRuns, ThreeCoverARingOfAnySizeAndLeaveNoScrap) {
  for (std::size_t slots = 1; slots <= 1024; ++slots) {
    const std::size_t run = next_upload_run(slots, 0, slots);
    EXPECT_GE(3 * run, slots);
    EXPECT_LE(3 * run, slots + 2);
  }
}

TEST(UploadRuns, AShortOneGrowsOnlyWhileTheLinkHasWorkQueued) {
  EXPECT_EQ(next_upload_run(5, 0, 256), 5);
  EXPECT_EQ(next_upload_run(5, 1, 256), 5);
  EXPECT_EQ(next_upload_run(5, 2, 256), 0);
}

TEST(UploadRuns, AFullOneGoesWhileTheQueueHasRoom) {
  EXPECT_EQ(next_upload_run(100, 2, 256), 86);
  EXPECT_EQ(next_upload_run(100, DmaQueue::depth, 256), 0);
}

}  // namespace
}  // namespace gpuwhy::remedy
