#pragma once

#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

namespace gpuwhy::platform {

void set_environment_variable(const std::string& name, const std::string& value);

/// Becomes the program, found as a shell would find it. Returns only to say why that failed.
std::error_code become(const std::vector<std::string>& command);

/// A lasting folder that only this user can write to, with a path that LD_PRELOAD can hold.
/// Throws std::runtime_error.
std::filesystem::path private_folder();

/// Makes `link` point to `target`, in one step, so that processes may race to do it.
void ensure_link(const std::filesystem::path& link, const std::filesystem::path& target);

}  // namespace gpuwhy::platform
