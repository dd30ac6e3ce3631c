#pragma once

#include <array>
#include <span>
#include <string>

#include "platform/stack.hpp"
#include "record/site.hpp"

// A call site as the collector sends it. A native one is lines of "offset module", innermost
// first, which gpuwhy looks up later. A Python one is a line for each field, after an empty line.
namespace gpuwhy::collector {

inline constexpr std::array python_site_fields{
    &record::Site::function, &record::Site::outside_model, &record::Site::callback,
    &record::Site::calling,  &record::Site::inside,        &record::Site::package};

inline std::string site_text(const record::Site& site) {
  std::string text(1, '\n');
  text += site.where;
  for (const auto field : python_site_fields)
    text.append(1, '\n').append((site.*field).value_or(""));
  return text;
}

inline std::string site_text(std::span<const platform::Frame> frames) {
  std::string text;
  for (const platform::Frame& frame : frames)
    text += std::to_string(frame.offset) + " " + frame.module + "\n";
  return text;
}

}  // namespace gpuwhy::collector
