#include "diagnose/residence.hpp"

#include <cmath>

namespace gpuwhy::diagnose {
namespace {

// Closer references, as on an integrated GPU, cannot tell the two apart, and it matters little.
constexpr double least_separation = 3;

}  // namespace

Residence infer_residence(const record::Rate& rate, const record::Managed& references) {
  const auto measured = rate.best();
  const auto device = references.device_reference.best();
  const auto host = references.mapped_reference.best();
  if (!measured || !device || !host || *device < least_separation * *host)
    return Residence::unknown;
  return *measured < std::sqrt(*device * *host) ? Residence::host : Residence::device;
}

}  // namespace gpuwhy::diagnose
