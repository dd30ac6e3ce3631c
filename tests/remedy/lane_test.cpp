#include "remedy/lane.hpp"

#include <gtest/gtest.h>

namespace gpuwhy::remedy {
namespace {

constexpr std::size_t kibibyte = 1024, mebibyte = 1024 * kibibyte;

std::size_t piece_kibibytes(Direction direction, std::size_t bytes,
                            std::size_t ring_bytes = 32 * mebibyte) {
  return piece_bytes_for({direction, nullptr, 0, bytes}, ring_bytes, 32 * kibibyte) / kibibyte;
}

TEST(Pieces, AreLongInALargeDownload) {
  EXPECT_EQ(piece_kibibytes(Direction::down, 1), 32);
  EXPECT_EQ(piece_kibibytes(Direction::down, 16 * mebibyte - 1), 32);
  EXPECT_EQ(piece_kibibytes(Direction::down, 16 * mebibyte), 128);
  EXPECT_EQ(piece_kibibytes(Direction::down, 1024 * mebibyte, 256 * mebibyte), 128);
}

TEST(Pieces, StayShortInASmallRingAndForUploads) {
  EXPECT_EQ(piece_kibibytes(Direction::down, 1024 * mebibyte, 32 * kibibyte), 32);
  EXPECT_EQ(piece_kibibytes(Direction::up, 1024 * mebibyte), 32);
}

}  // namespace
}  // namespace gpuwhy::remedy
