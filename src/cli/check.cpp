#include <algorithm>
#include <filesystem>

#include "cli/commands.hpp"
#include "platform/files.hpp"
#include "platform/interruption.hpp"
#include "storage/record_json.hpp"

namespace gpuwhy::cli {
namespace {

namespace fs = std::filesystem;

bool names_folder(const std::string& path) { return path.ends_with('/') || fs::is_directory(path); }

void save(const record::Record& record, const std::string& path) {
  if (!names_folder(path)) return platform::write_file(path, storage::to_json(record));
  // Named after the host and time, so that a whole cluster can write to one folder.
  std::string time = record.time.value_or("");
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  std::string stem = record.host.name.value_or("host") + "-" + time;
  std::ranges::replace(stem, '/', '_');
  platform::write_new_file(path, stem, ".json", storage::to_json(record));
}

void validate(const CheckCommand& command) {
  const auto& only = command.check.only;
  if (!command.check.managed && std::ranges::count(only, "managed") > 0) {
    throw std::invalid_argument(
        "--only managed also needs --managed, since that probe can hang a shared GPU");
  }
  if (!command.output.report_file.empty()) platform::require_writable(command.output.report_file);
  const std::string& path = command.record_path;
  if (path.empty()) return;
  if (path == "-")
    throw std::invalid_argument(
        "-o takes a file or folder; for a pipe, use -o /dev/stdout --report FILE");
  protect_record(path, command.output);
  if (path.ends_with('/')) fs::create_directories(path);
  platform::require_writable(names_folder(path) ? fs::path(path) / "record.json" : fs::path(path));
}

record::Record measure(const runner::CheckOptions& options) {
  const StatusLine status;
  return runner::check_machine(
      options, [&](const std::string& activity) { status.show("Measuring " + activity + "…"); });
}

}  // namespace

int CheckCommand::run() const {
  validate(*this);
  const platform::DeferredInterruption interruption;
  const report::Report report(measure(check));
  bool saved = true;
  try {
    if (!record_path.empty()) save(report.record, record_path);
  } catch (const std::system_error& error) {
    tell(error.what());  // The report is still worth having.
    saved = false;
  }
  const ExitStatus status = deliver(report, output);
  return saved ? status : could_not;
}

}  // namespace gpuwhy::cli
