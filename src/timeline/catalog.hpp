#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "record/kernel_class.hpp"
#include "record/site.hpp"
#include "timeline/texts.hpp"

namespace gpuwhy::timeline {

/// What the collector has found out about a kernel, apart from its timing.
struct KernelFacts {
  std::uint64_t mapped_bytes = 0, managed_bytes = 0;
  bool debug = false;
};

/// What the numbers in events stand for.
struct Catalog {
  Texts names;
  std::unordered_map<std::uint32_t, KernelFacts> facts;
  std::map<std::uint8_t, int> multiprocessors;
  std::map<std::uint16_t, int> ranks;
  /// The place that a numbered call site stands for, if any is known.
  std::function<std::optional<record::Site>(std::uint32_t)> site = [](std::uint32_t) {
    return std::nullopt;
  };

  /// Demangled, and cut to a length that a record holds.
  [[nodiscard]] std::optional<std::string> name(std::uint32_t number) const;
  [[nodiscard]] std::optional<std::string> site_text(std::uint32_t number) const;
  const record::KernelClass& class_of(std::uint32_t name);
  /// Numba numbers each compilation of a function in its name. They are one kernel to the user.
  std::uint32_t first_version_of(std::uint32_t name);

 private:
  std::vector<record::KernelClass> classes_;
  std::vector<std::uint32_t> first_versions_;
  std::map<std::string, std::uint32_t> versioned_;
};

}  // namespace gpuwhy::timeline
