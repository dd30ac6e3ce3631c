#pragma once

#include <optional>

#include <gtest/gtest.h>

#include "cuda/handles.hpp"

namespace gpuwhy::test {

/// A context on the first GPU of whichever driver loads. Skips the test if there is none.
class WithGpu : public testing::Test {
 protected:
  void SetUp() override {
    try {
      context.emplace(driver.emplace(), 0);
    } catch (const std::runtime_error& error) {
      GTEST_SKIP() << "no GPU: " << error.what();
    }
  }

  std::optional<cuda::Driver> driver;
  std::optional<cuda::Context> context;
};

}  // namespace gpuwhy::test
