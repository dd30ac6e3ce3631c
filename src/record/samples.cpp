#include "record/samples.hpp"

#include <algorithm>
#include <cmath>

namespace gpuwhy::record {
namespace {

// Rules divide by rates.
std::optional<double> if_positive(std::optional<double> rate) {
  return rate >= 1.0 ? rate : std::nullopt;
}

}  // namespace

std::optional<double> median(Samples samples) {
  if (samples.empty()) return std::nullopt;
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

double relative_spread(const Samples& samples) {
  const double middle = median(samples).value_or(0);
  if (middle == 0) return 0;
  Samples distances = samples;
  for (double& sample : distances) sample = std::abs(sample - middle);
  return median(distances).value_or(0) / middle;
}

std::optional<double> Rate::typical() const { return if_positive(median(bytes_per_second)); }

std::optional<double> Rate::best() const {
  if (!typical()) return std::nullopt;
  return *std::max_element(bytes_per_second.begin(), bytes_per_second.end());
}

}  // namespace gpuwhy::record
