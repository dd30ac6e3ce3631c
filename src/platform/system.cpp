#include "platform/system.hpp"

#include <cstdlib>
#include <sstream>

#include <sys/utsname.h>
#include <unistd.h>

#include "platform/files.hpp"

namespace gpuwhy::platform {
namespace {

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

std::string host_name() { return system_names().nodename; }

std::string kernel_release() { return system_names().release; }

bool has_battery() {
  return read_attribute("/sys/class/power_supply/BAT0/type") ||
         read_attribute("/sys/class/power_supply/BAT1/type");
}

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  return value;
}

std::filesystem::path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

int process_id() { return getpid(); }

std::optional<std::string> nvidia_module_release() {
  // The open and closed modules word this file differently around the first dotted number.
  std::istringstream words(read_attribute("/proc/driver/nvidia/version").value_or(""));
  for (std::string word; words >> word;) {
    if (word.find('.') != std::string::npos &&
        word.find_first_not_of("0123456789.") == std::string::npos) {
      return word;
    }
  }
  return std::nullopt;
}

bool is_terminal(Stream stream) {
  return isatty(stream == Stream::output ? STDOUT_FILENO : STDERR_FILENO) == 1;
}

}  // namespace gpuwhy::platform
