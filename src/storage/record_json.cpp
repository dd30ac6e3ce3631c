#include "storage/record_json.hpp"

#include <cmath>
#include <limits>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "storage/fields.hpp"

namespace gpuwhy::storage {
namespace {

using Json = nlohmann::ordered_json;
// Reading uses the sorted kind, whose cost does not grow with the square of an object's size.
using ParsedJson = nlohmann::json;

template <class T>
Json write(const T& value) {
  if constexpr (is_optional<T>) {
    return value ? write(*value) : Json();
  } else if constexpr (is_list<T>) {
    Json list = Json::array();
    for (const auto& element : value) list.push_back(write(element));
    return list;
  } else if constexpr (HasTable<T>) {
    Json object = Json::object();
    for_each_field<T>([&](const auto& field) {
      const auto& member = value.*field.member;
      Json json = write(member);
      // An optional that is present stays, even if empty: "no reasons" is not "unknown".
      const bool is_present = is_optional<std::decay_t<decltype(member)>> && !json.is_null();
      if (is_present || !json.empty()) object[field.name] = std::move(json);
    });
    return object;
  } else if constexpr (std::is_same_v<T, double>) {
    // Shorter, and far quicker to read.
    const bool whole = value >= 0 && value <= max_number && value == std::floor(value);
    return whole ? Json(static_cast<std::uint64_t>(value)) : Json(value);
  } else {
    return value;
  }
}

std::string one_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Whatever holds no object stays on one line.
std::string indented(const Json& json, const std::string& margin) {
  const auto holds_objects = [](const Json& part) {
    return part.is_object() || (part.is_array() && !part.empty() && part.front().is_object());
  };
  if (!json.is_structured() ||
      (!margin.empty() && std::none_of(json.begin(), json.end(), holds_objects)))
    return one_line(json);
  std::string text;
  for (auto entry = json.begin(); entry != json.end(); ++entry) {
    text += (text.empty() ? "\n " : ",\n ") + margin +
            (json.is_object() ? one_line(entry.key()) + ": " : "");
    text += indented(entry.value(), margin + " ");
  }
  return json.is_object() ? "{" + text + "\n" + margin + "}" : "[" + text + "\n" + margin + "]";
}

/// Where in the record a value is. Put into words only for an error, which keeps reading fast.
struct Path {
  const Path* parent = nullptr;
  const char* field = nullptr;
  std::size_t position = 0;

  [[nodiscard]] std::string text() const {
    const std::string own =
        field != nullptr ? fmt::format(".{}", field) : fmt::format("[{}]", position);
    return parent != nullptr ? parent->text() + own : "";
  }
};

[[noreturn]] void refuse(const std::string& path, std::string_view expectation) {
  throw FormatError(fmt::format("damaged record: {} must be {}", path, expectation));
}

void require(bool condition, const Path& path, std::string_view expectation) {
  if (!condition) refuse(path.text(), expectation);
}

template <class Number>
Number read_number(const ParsedJson& json, const Path& path) {
  const double most = std::min(max_number, static_cast<double>(std::numeric_limits<Number>::max()));
  const double number = json.is_number() ? json.get<double>() : -1;
  if (number < 0 || number > most) refuse(path.text(), fmt::format("a number from 0 to {}", most));
  require(std::is_floating_point_v<Number> || number == std::floor(number), path, "a whole number");
  return json.get<Number>();
}

template <class T>
void read(const ParsedJson& json, const Path& path, T& value) {
  if constexpr (is_optional<T>) {
    read(json, path, value.emplace());
  } else if constexpr (is_list<T>) {
    if (!json.is_array() || json.size() > max_list_length)
      refuse(path.text(), fmt::format("a list of at most {} entries", max_list_length));
    value.resize(json.size());
    for (std::size_t i = 0; i < json.size(); ++i) read(json[i], {&path, nullptr, i}, value[i]);
  } else if constexpr (HasTable<T>) {
    require(json.is_object(), path, "an object");
    for_each_field<T>([&](const auto& field) {
      const auto found = json.find(field.name);
      if (found == json.end() || found->is_null()) return;
      read(*found, {&path, field.name}, value.*field.member);
    });
  } else if constexpr (std::is_same_v<T, Dictionary>) {
    require(json.is_object(), path, "an object");
    for (auto entry = json.begin(); entry != json.end(); ++entry)
      read(entry.value(), {&path, entry.key().c_str()}, value[entry.key()]);
  } else if constexpr (std::is_same_v<T, std::string>) {
    require(json.is_string(), path, "text");
    value = json.get<std::string>();
  } else if constexpr (std::is_same_v<T, bool>) {
    require(json.is_boolean(), path, "true or false");
    value = json.get<bool>();
  } else {
    value = read_number<T>(json, path);
  }
}

ParsedJson parse(std::string_view text) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) throw FormatError("it is empty");
  try {
    return ParsedJson::parse(text);
  } catch (const ParsedJson::parse_error& error) {
    if (error.byte > text.size()) throw FormatError("truncated record: the JSON ends too soon");
    const auto line = 1 + std::count(text.begin(), text.begin() + error.byte - 1, '\n');
    throw FormatError(
        fmt::format("damaged, or not a gpuwhy record: line {} is not valid UTF-8 JSON", line));
  } catch (const ParsedJson::out_of_range&) {
    throw FormatError("damaged record: a number is too large");
  }
}

void require_known_format(const ParsedJson& json) {
  if (json.contains("findings")) {
    throw FormatError("this is a report, not a record; save a record with gpuwhy check -o FILE");
  }
  if (!json.contains("format") || json["format"] != record_format) {
    throw FormatError(
        fmt::format(R"(not a gpuwhy record: it lacks "format": "{}")", record_format));
  }
  const Path root;
  const Path path{&root, "version"};
  require(json.contains("version"), path, "present");
  const int version = read_number<int>(json["version"], path);
  require(version >= 1, path, "1 or more");
  if (version > record_version) {
    throw FormatError(
        fmt::format("record format {} is newer than this gpuwhy reads ({}); upgrade gpuwhy",
                    version, record_version));
  }
}

}  // namespace

std::string to_json(const record::Record& record, Layout layout) {
  Json json = {{"format", record_format}, {"version", record_version}};
  json.update(write(record));
  return layout == Layout::indented ? indented(json, "") + "\n" : one_line(json);
}

record::Record from_json(std::string_view text) {
  const ParsedJson json = parse(text);
  require_known_format(json);
  record::Record record;
  read(json, {}, record);
  std::set<int> indices;
  for (const record::Gpu& gpu : record.gpus) {
    if (!indices.insert(gpu.index).second) refuse(".gpus[].index", "different for each GPU");
  }
  return record;
}

}  // namespace gpuwhy::storage
