#pragma once

#include <vector>

#include "diagnose/finding.hpp"
#include "record/record.hpp"

namespace gpuwhy::diagnose {

/// Applies every rule. Findings come worst first.
std::vector<Finding> diagnose(const record::Record& record);

/// A program's findings by the seconds that they lose, after any faults of its machine.
std::vector<Finding> diagnose_program(const record::Record& record, const record::Program& program,
                                      const std::vector<Finding>& of_machine);

}  // namespace gpuwhy::diagnose
