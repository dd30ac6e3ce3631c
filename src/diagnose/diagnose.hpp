#pragma once

#include <vector>

#include "diagnose/finding.hpp"
#include "record/record.hpp"

namespace gpuwhy::diagnose {

/// Applies every rule. Findings come worst first.
std::vector<Finding> diagnose(const record::Record& record);

}  // namespace gpuwhy::diagnose
