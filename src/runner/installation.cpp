#include "runner/installation.hpp"

#include <stdexcept>
#include <vector>

#include "collect/protocol.hpp"
#include "platform/system.hpp"

namespace gpuwhy::runner {
namespace {

namespace fs = std::filesystem;

fs::path prefix() { return platform::own_executable().parent_path().parent_path(); }

/// Where toolkits, conda and pip put CUPTI. The collector looks beside the program's own CUDA
/// first.
std::string cupti_folders() {
  std::vector<fs::path> folders{prefix() / "lib"};
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(prefix() / "lib", ignored)) {
    if (!entry.path().filename().string().starts_with("python")) continue;
    for (const char* nvidia : {"site-packages/nvidia", "dist-packages/nvidia"})
      folders.insert(folders.end(), {entry.path() / nvidia / "cu13/lib",
                                     entry.path() / nvidia / "cuda_cupti/lib"});
  }
  for (const char* name : {"CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", ""}) {
    const fs::path root = platform::environment_variable(name).value_or("/usr/local/cuda");
    folders.insert(folders.end(), {root / "lib", root / "lib64", root / "extras/CUPTI/lib64"});
  }
  std::string list;
  for (const fs::path& folder : folders) {
    if (fs::is_directory(folder, ignored)) list += folder.string() + ":";
  }
  return list;
}

}  // namespace

fs::path bundled_library(const char* name) {
  // A build keeps them in lib; an installation, out of the linker's sight.
  for (const char* folder : {"lib/gpuwhy", "lib"}) {
    if (fs::exists(prefix() / folder / name)) return prefix() / folder / name;
  }
  throw std::runtime_error(std::string(name) + " is missing from " + (prefix() / "lib").string() +
                           "; keep bin and lib together");
}

platform::Environment collector_variables(const std::string& socket) {
  return {
      {collect::injection_variable, bundled_library(collect::library_name)},
      {collect::socket_variable, socket},
      {collect::cupti_folders_variable,
       platform::environment_variable(collect::cupti_folders_variable).value_or(cupti_folders())}};
}

}  // namespace gpuwhy::runner
