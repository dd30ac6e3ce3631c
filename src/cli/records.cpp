#include "cli/records.hpp"

#include <algorithm>
#include <filesystem>

#include "import/torch_trace.hpp"
#include "platform/files.hpp"
#include "storage/record_json.hpp"

namespace gpuwhy::cli {
namespace {

namespace fs = std::filesystem;

bool names_folder(const std::string& path) { return path.ends_with('/') || fs::is_directory(path); }

/// After the host and time, so that a whole cluster can write to one folder.
std::string stem_for(const record::Record& record) {
  std::string time = record.time.value_or("");
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  std::string stem = record.host.name.value_or("host") + "-" + time;
  std::ranges::replace(stem, '/', '_');
  return stem;
}

}  // namespace

std::string input_name(const std::string& file) { return file == "-" ? "standard input" : file; }

record::Record read_any(const std::string& file) try {
  import::Input input(file);
  if (import::is_torch_trace(input.head())) return import::read_torch_trace(input);
  input.limit(storage::max_record_bytes);
  return storage::from_json(input.read_rest());
} catch (const std::runtime_error& error) {
  throw std::runtime_error(input_name(file) + ": " + error.what());
}

void prepare_outputs(const std::string& record_path, const OutputOptions& output) {
  if (!output.report_file.empty()) platform::require_writable(output.report_file);
  if (record_path.empty()) return;
  if (record_path == "-")
    throw std::invalid_argument(
        "-o takes a file or folder; for a pipe, use -o /dev/stdout --report FILE");
  protect_record(record_path, output);
  if (record_path.ends_with('/')) fs::create_directories(record_path);
  platform::require_writable(names_folder(record_path) ? fs::path(record_path) / "record.json"
                                                       : fs::path(record_path));
}

bool save(const record::Record& record, const std::string& path) try {
  if (path.empty()) return true;
  if (names_folder(path)) {
    platform::write_new_file(path, stem_for(record), ".json", storage::to_json(record));
  } else {
    platform::write_file(path, storage::to_json(record));
  }
  return true;
} catch (const std::system_error& error) {
  tell(error.what());
  return false;
}

}  // namespace gpuwhy::cli
