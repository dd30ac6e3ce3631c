#include "cli/commands.hpp"
#include "platform/files.hpp"
#include "platform/interruption.hpp"
#include "storage/merge.hpp"
#include "storage/record_json.hpp"

namespace gpuwhy::cli {

int ExplainCommand::run() const {
  record::Record machine;
  for (const std::string& file : files) {
    protect_record(file, output);
    try {
      storage::merge_into(
          machine, storage::from_json(platform::read_input(file, storage::max_record_bytes)));
    } catch (const storage::FormatError& error) {
      throw std::runtime_error((file == "-" ? "standard input" : file) + ": " + error.what());
    }
  }
  const platform::DeferredInterruption interruption;
  return deliver(report::Report(std::move(machine)), output);
}

}  // namespace gpuwhy::cli
