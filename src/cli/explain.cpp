#include "cli/commands.hpp"
#include "cli/records.hpp"
#include "platform/interruption.hpp"
#include "storage/merge.hpp"
#include "storage/record_json.hpp"

namespace gpuwhy::cli {

int ExplainCommand::run() const {
  record::Record machine;
  for (const std::string& file : files) {
    protect_record(file, output);
    const record::Record record = read_any(file);
    try {
      storage::merge_into(machine, record);
    } catch (const storage::FormatError& error) {
      throw std::runtime_error(input_name(file) + ": " + error.what());
    }
  }
  const platform::DeferredInterruption interruption;
  return deliver(report::Report(std::move(machine)), output);
}

}  // namespace gpuwhy::cli
