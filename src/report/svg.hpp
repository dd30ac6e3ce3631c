#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

// Charts as inline SVG. Their colours come from the page's style sheet.

namespace gpuwhy::report {

/// Keeps any text from becoming mark-up.
std::string html_text(std::string_view text);

struct Point {
  double x, y;
};

struct Series {
  std::string name;
  std::vector<Point> points;
  int colour = 0;
  bool dashed = false;
};

using Wording = std::function<std::string(double)>;

/// Rates against an x that grows by factors. Empty if no series has two points.
std::string line_chart(std::vector<Series> series, const Wording& x_text,
                       std::optional<double> limit);

/// `values` are sorted.
std::string histogram(const std::vector<double>& values, const Wording& x_text);

}  // namespace gpuwhy::report
