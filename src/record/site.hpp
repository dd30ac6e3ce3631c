#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "record/fields.hpp"

namespace gpuwhy::record {

/// What a program's thread was doing when it was sampled.
enum class Doing : std::uint8_t {
  own_code,
  framework,        ///< In the Python code of PyTorch, JAX or the like, on the way to a launch.
  loader,           ///< Making a batch in a DataLoader that has no workers.
  loader_workers,   ///< Waiting for a DataLoader's workers.
  loader_start,     ///< Starting or stopping them.
  loader_handover,  ///< Taking a batch that a worker has made out of shared memory.
  other_loader,     ///< In tf.data, Hugging Face's datasets or the like.
  tokenizer,
  compiling,
  importing,
  loading,  ///< Reading a model or an array from a file.
  saving,
  uploading,          ///< Copying an array into the pinned buffer that a framework uploads from.
  offloading,         ///< Moving the weights of a model that Accelerate keeps on the host.
  anomaly_detection,  ///< Noting a stack for PyTorch's detect_anomaly.
  file,               ///< Blocked in some other read or write.
  sleeping,
  waiting,       ///< For a request or other input, with the process idle.
  other_thread,  ///< Waiting for a thread that is at work, or for a lock that it holds.
  collective,    ///< Waiting on the host for other ranks.
  other,
};
constexpr auto words_of(Doing /*value*/) {
  return std::array{"own-code",       "framework",    "loader",
                    "loader-workers", "loader-start", "loader-handover",
                    "other-loader",   "tokenizer",    "compiling",
                    "importing",      "loading",      "saving",
                    "uploading",      "offloading",   "anomaly-detection",
                    "file",           "sleeping",     "waiting",
                    "other-thread",   "collective",   "other"};
}

/// What a site is calling while its DataLoader reads such a data set.
inline constexpr const char* iterable_data_set = "IterableDataset.__iter__";

/// A place in the user's own code.
struct Site {
  std::string where;
  std::optional<std::string> function, outside_model, callback, calling, inside, package;
  Doing doing = Doing::own_code;
  double share = 0;

  /// Such as "train.py:45 (main)".
  [[nodiscard]] std::string text() const {
    return function ? where + " (" + *function + ")" : where;
  }

  static constexpr const char* type_name = "Site";
  static void fields(auto field) {
    field("where", &Site::where, "A file and line, or else a function or an operator.");
    field("function", &Site::function, "The function that holds the line.");
    field("outside_model", &Site::outside_model,
          "For a line within a PyTorch module: the line that called the model.");
    field("callback", &Site::callback,
          "The user's innermost line within a loader that it had called.");
    field("calling", &Site::calling, "The library's function that the line had called.");
    field("inside", &Site::inside, "The innermost function, in most of the samples.");
    field("package", &Site::package, "The Python package that the line had called.");
    field("doing", &Site::doing, "The kind of work.");
    field("share", &Site::share, "Of the time in question, from 0 to 1.");
  }
};

}  // namespace gpuwhy::record
