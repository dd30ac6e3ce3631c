#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "platform/threads.hpp"
#include "remedy/lane.hpp"
#include "remedy/transfer.hpp"

namespace gpuwhy::remedy {

/// Copies between pageable memory and a GPU at nearly the pinned rate. Safe for many threads.
class StagedCopier {
 public:
  explicit StagedCopier(const cuda::Driver& driver, const Settings& settings = {})
      : driver_(driver), settings_(settings) {}

  /// Completes the copy, after earlier work in its stream, and returns nothing; or says why the
  /// caller must hand the whole request to the driver, whose answer is then the answer.
  std::optional<Refusal> try_copy(const CopyRequest& request) noexcept;

 private:
  struct Gpu {
    bool shares_host_memory = false;
    std::mutex in_use;
    std::unique_ptr<Lane> lane;
  };

  Gpu& gpu(int ordinal);
  std::optional<Refusal> stage(const CopyRequest& request, const Transfer& transfer);

  const cuda::Driver& driver_;
  Settings settings_;
  platform::ForkWatch fork_watch_;
  std::mutex gpus_mutex_;
  std::map<int, Gpu> gpus_;
};

}  // namespace gpuwhy::remedy
