#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace gpuwhy::report {

/// Words and figures in columns, whatever the mark-up. The first column names the line.
struct Table {
  struct Line {
    std::vector<std::string> cells;
    /// Drawn as a bar, where the format can.
    std::optional<double> share;
  };
  std::vector<std::string> header;
  std::vector<Line> lines;
};

struct BudgetPart {
  const char *key, *label;
  double seconds;
};
std::vector<BudgetPart> budget_parts(const record::Program& program);

/// Every measured rate of every GPU beside its limit.
Table rate_table(const record::Record& record);
Table kernel_table(const record::Program& program);

/// What stands between the headline and the findings, unless the report is of one machine.
std::vector<Table> tables(const Report& report);

}  // namespace gpuwhy::report
