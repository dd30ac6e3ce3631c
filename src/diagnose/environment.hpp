#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "record/record.hpp"

namespace gpuwhy::diagnose {

inline std::optional<std::string> variable(const record::Record& record, const std::string& name) {
  const auto found = record.host.environment.find(name);
  if (found == record.host.environment.end()) return std::nullopt;
  return found->second;
}

/// The number that a variable starts with, which is how C programs read one.
inline std::optional<long long> numeric_variable(const record::Record& record,
                                                 const std::string& name) {
  const std::string text = variable(record, name).value_or("");
  char* end = nullptr;
  const long long number = std::strtoll(text.c_str(), &end, 10);
  return end == text.c_str() ? std::nullopt : std::optional(number);
}

}  // namespace gpuwhy::diagnose
