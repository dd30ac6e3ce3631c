#pragma once

#include <string>
#include <vector>

#include "cli/output.hpp"
#include "record/record.hpp"

// Records on their way from and to the user's files.

namespace gpuwhy::cli {

/// Records, a trace and other tools' output, each known by its content, as one machine. Errors name
/// the file.
record::Record read_together(const std::vector<std::string>& files);
inline record::Record read_any(const std::string& file) { return read_together({file}); }

/// Refuses, before any work is done, a -o or --report that cannot be written.
void prepare_outputs(const std::string& record_path, const OutputOptions& output);

/// Does nothing for an empty path. On failure it tells the user and returns false, since the
/// report is still worth having.
bool save(const record::Record& record, const std::string& path);

}  // namespace gpuwhy::cli
