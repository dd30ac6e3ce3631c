#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

namespace gpuwhy::test {

using Bytes = std::vector<std::byte>;

inline Bytes random_bytes(std::size_t size, unsigned seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(size + sizeof(std::uint64_t));
  for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

/// A host function that keeps its stream busy for long enough that a copy could overtake it.
inline void dawdle(void* /*unused*/) { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

}  // namespace gpuwhy::test
