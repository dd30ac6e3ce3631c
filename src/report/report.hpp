#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "record/record.hpp"

namespace gpuwhy::report {

inline constexpr int report_version = 1;

/// A record and what the rules say of it.
struct Report {
  explicit Report(record::Record measured);

  [[nodiscard]] bool has_fault() const;

  /// Such as "no faults, 1 way to go faster".
  [[nodiscard]] std::string verdict() const;

  record::Record record;
  std::vector<diagnose::Finding> findings;
};

std::string render_text(const Report& report, bool colour);
std::string render_markdown(const Report& report);
std::string render_json(const Report& report);

/// Spells out control and text-direction characters, which a terminal would obey.
std::string printable(std::string_view text);

}  // namespace gpuwhy::report
