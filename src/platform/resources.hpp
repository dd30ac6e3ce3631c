#pragma once

#include <cstdint>
#include <filesystem>

namespace gpuwhy::platform {

/// CPUs that the calling thread may run on. Unlike usable_cpus(), it reads no file.
unsigned cpus_in_affinity();

/// CPUs that the calling thread may keep busy: its affinity, capped by any cgroup quota.
/// `root` is the folder that holds proc/ and sys/.
unsigned usable_cpus(const std::filesystem::path& root = "/");

/// Memory that this process can take without swapping or passing a cgroup's limit.
std::uint64_t available_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace gpuwhy::platform
