#include "remedy/move_bytes.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace gpuwhy::remedy {

void move_through_cache(std::byte* destination, const std::byte* source, std::size_t bytes) {
  std::memcpy(destination, source, bytes);
}

#if defined(__x86_64__)
namespace {

constexpr std::size_t line_bytes = 64;

__attribute__((target("avx512f"))) void stream_avx512(std::byte* to, const std::byte* from,
                                                      std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += sizeof(__m512i)) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + at), _mm512_loadu_si512(from + at));
  }
}

__attribute__((target("avx2"))) void stream_avx2(std::byte* to, const std::byte* from,
                                                 std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
  }
}

void stream_sse2(std::byte* to, const std::byte* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
}

/// Streams the destination's whole cache lines and copies the ragged ends plainly.
template <MoveBytes stream_lines>
void move_streaming(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % line_bytes);
  const std::size_t tail = head + (bytes - head) / line_bytes * line_bytes;
  std::memcpy(to, from, head);
  stream_lines(to + head, from + head, tail - head);
  std::memcpy(to + tail, from + tail, bytes - tail);
  _mm_sfence();  // A release store does not order non-temporal ones.
}

}  // namespace
#endif

std::vector<MoveBytes> streaming_movers() {
  std::vector<MoveBytes> movers;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) movers.push_back(move_streaming<stream_avx512>);
  if (__builtin_cpu_supports("avx2")) movers.push_back(move_streaming<stream_avx2>);
  movers.push_back(move_streaming<stream_sse2>);
#endif
  movers.push_back(move_through_cache);
  return movers;
}

}  // namespace gpuwhy::remedy
