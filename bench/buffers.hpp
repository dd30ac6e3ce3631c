#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace gpuwhy::bench {

using Memory = std::span<std::byte>;

inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;
inline constexpr std::size_t past_any_cache = 1024 * mebibyte;

inline Memory randomised(Memory memory) {
  std::uint64_t word = 1;
  for (std::size_t at = 0; at < memory.size(); at += sizeof word) {
    word = word * 6364136223846793005U + 1442695040888963407U;
    std::memcpy(&memory[at], &word, sizeof word);
  }
  return memory;
}

}  // namespace gpuwhy::bench
