#pragma once

#include <optional>
#include <string>

#include "diagnose/limits.hpp"
#include "record/record.hpp"

namespace gpuwhy::diagnose {

/// Pinned copies that stay well below their link's rate, for no reason that another rule reports.
struct Shortfall {
  LinkMode link;
  double up = 0, down = 0;
  /// The CPUs' rate in the memory that the copies used, if there were enough of them to fill it.
  std::optional<double> host_memory;

  [[nodiscard]] double share() const;
  [[nodiscard]] bool host_memory_is_the_ceiling() const;
  [[nodiscard]] bool host_memory_is_cleared() const;
  [[nodiscard]] std::string evidence() const;
};

std::optional<Shortfall> find_shortfall(const record::Record& record, const record::Gpu& gpu);

}  // namespace gpuwhy::diagnose
