#pragma once

#include <string>
#include <vector>

#include "report/tables.hpp"

namespace gpuwhy::report {

/// A table or a chart of the HTML report.
struct Picture {
  std::string title, html;
};

std::vector<Picture> pictures(const Report& report);

}  // namespace gpuwhy::report
