// Says what bounds a staged upload of 256 MiB on this host, by running the engine with each mover,
// ring and crew, and with parts of the work left out.
//
//   upload_bounds [ROUNDS]
//
// Each copy is timed beside a pinned one, since a shared host's load changes within seconds.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <set>

#include "buffers.hpp"
#include "cuda/handles.hpp"
#include "platform/clock.hpp"
#include "platform/resources.hpp"
#include "platform/threads.hpp"
#include "record/samples.hpp"
#include "remedy/staged_copier.hpp"

namespace {

using namespace gpuwhy;
using namespace gpuwhy::bench;
using remedy::Direction;
using remedy::Way;

constexpr std::size_t copy_bytes = 256 * mebibyte;
constexpr remedy::Settings shipped{};
// Lets the caches settle into a way's pattern.
constexpr std::size_t settling_bytes = 2 * shipped.ring_bytes;
// Enough for the engine to have tried each of its ways.
constexpr int trial_copies = 24;

void move_nothing(std::byte* /*to*/, const std::byte* /*from*/, std::size_t /*bytes*/) {}

void read_only(std::byte* /*to*/, const std::byte* from, std::size_t bytes) {
  constexpr std::size_t line_bytes = 64;
  const auto* source = reinterpret_cast<const volatile unsigned char*>(from);
  for (std::size_t at = 0; at < bytes; at += line_bytes) static_cast<void>(source[at]);
}

struct Row {
  std::string name;
  std::optional<Way> way;  ///< None: the engine chooses.
  record::Samples pinned, staged, share, without_link;
};

std::vector<Row> rows_for(unsigned helpers) {
  std::vector<Row> rows{{.name = "chosen"}};
  for (const auto& [name, move] : std::initializer_list<std::pair<const char*, remedy::MoveBytes>>{
           {"nothing", move_nothing},
           {"read-only", read_only},
           {"demoting", remedy::demoting_mover()},
           {"streaming", remedy::interleaving_mover()},
           {"memcpy", remedy::move_through_cache}}) {
    if (move == nullptr) continue;
    for (const std::size_t thirty_seconds : {3U, 6U, 10U, 16U, 32U}) {
      for (const unsigned crew : std::set{helpers / 2, helpers * 3 / 4, helpers})
        rows.push_back(
            {.name = name, .way = Way{move, shipped.ring_bytes / 32 * thirty_seconds, crew}});
    }
  }
  return rows;
}

class Rig {
 public:
  explicit Rig(unsigned helpers) : lane_(driver_, shipped, helpers) {
    std::ranges::copy(randomised(pageable_.span()), static_cast<std::byte*>(pinned_.get()));
    platform::advise_huge_pages(unpinned_ring_.span());
    lane_.prepare();
    for (int i = 0; i < trial_copies; ++i) copy_as_chosen(next(copy_bytes));
  }

  void sample(Row& row) {
    row.pinned.push_back(rate([&](Memory source) {
      auto* pinned = static_cast<std::byte*>(pinned_.get()) + (source.data() - pageable_.data());
      lane_.copy_by_driver({Direction::up, pinned, device_.get(), source.size()});
    }));
    row.staged.push_back(rate([&](Memory source) {
      if (!row.way) return copy_as_chosen(source);
      lane_.stage({Direction::up, source.data(), device_.get(), source.size()}, *row.way);
    }));
    row.share.push_back(100 * row.staged.back() / row.pinned.back());
    if (row.way)
      row.without_link.push_back(rate([&](Memory source) { fill_ring(source, *row.way); }));
  }

 private:
  Memory next(std::size_t bytes) {
    if (used_ + bytes > pageable_.size()) used_ = 0;
    return pageable_.span().subspan(std::exchange(used_, used_ + bytes), bytes);
  }

  /// In GB/s. The short copy also gives another crew time to fall asleep.
  double rate(const std::function<void(Memory)>& copy) {
    copy(next(settling_bytes));
    const Memory source = next(copy_bytes);
    const platform::Stopwatch watch;
    copy(source);
    return static_cast<double>(source.size()) / 1e9 / watch.elapsed().count();
  }

  void copy_as_chosen(Memory source) {
    const remedy::CopyRequest request{.destination = cuda::as_pointer(device_.get()),
                                      .source = source.data(),
                                      .bytes = source.size(),
                                      .direction = Direction::up};
    const remedy::CopyOutcome outcome = copier_.copy(request, [&] {
      return driver_.upload(device_.get(), source.data(), source.size(), nullptr);
    });
    if (outcome.result != CUDA_SUCCESS) throw std::runtime_error("an upload failed");
    driver_.stream_synchronize.must(nullptr);
  }

  /// The CPUs' half of an upload, with nothing to wait for.
  void fill_ring(Memory source, const Way& way) {
    const remedy::Job job{.host = source,
                          .ring = unpinned_ring_.span().first(way.ring_bytes),
                          .piece_bytes = shipped.piece_bytes,
                          .move = way.move,
                          .most_helpers = way.helpers};
    crew_.begin(job, way.helpers);
    platform::Backoff backoff;
    for (std::size_t moved = 0; (moved = crew_.moved_through(moved)) < job.pieces();) {
      crew_.release(std::min(job.pieces(), moved + job.slots()));
      if (!crew_.move_one()) backoff.pause();
    }
    crew_.finish(job.pieces());
  }

  cuda::Driver driver_;
  cuda::Context context_{driver_, 0};
  cuda::DeviceMemory device_ = cuda::allocate_device(driver_, copy_bytes);
  cuda::PinnedMemory pinned_ = cuda::allocate_pinned(driver_, past_any_cache);
  platform::Pages pageable_{past_any_cache};
  platform::Pages unpinned_ring_{shipped.ring_bytes};
  remedy::StagedCopier copier_{driver_};
  remedy::Lane lane_;
  remedy::Crew crew_{shipped.ring_bytes / shipped.piece_bytes};
  std::size_t used_ = 0;
};

std::string median_text(const record::Samples& samples) {
  const auto median = record::median(samples);
  return median ? fmt::format("{:.1f}", *median) : "-";
}

void print(const std::vector<Row>& rows) {
  constexpr std::string_view line = "{:<10}{:>9}{:>8}{:>12}{:>12}{:>12}{:>7}{:>7}{:>15}\n";
  fmt::print(line, "mover", "ring MiB", "helpers", "pinned GB/s", "staged GB/s", "% of pinned",
             "least", "most", "no link, GB/s");
  for (const Row& row : rows) {
    const auto [least, most] = std::ranges::minmax(row.share);
    fmt::print(line, row.name, row.way ? std::to_string(row.way->ring_bytes / mebibyte) : "-",
               row.way ? std::to_string(row.way->helpers) : "-", median_text(row.pinned),
               median_text(row.staged), median_text(row.share), std::lround(least),
               std::lround(most), median_text(row.without_link));
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int rounds = argc > 1 ? std::atoi(argv[1]) : 5;  // NOLINT(cert-err34-c): 0 is refused
    if (argc > 2 || rounds < 1) throw std::invalid_argument("usage: upload_bounds [ROUNDS]");
    const unsigned helpers = std::min(platform::usable_cpus() - 1, remedy::most_helpers);
    std::vector<Row> rows = rows_for(helpers);
    Rig rig(helpers);
    for (int round = 0; round < rounds; ++round) {
      for (Row& row : rows) rig.sample(row);
    }
    print(rows);
  } catch (const std::exception& error) {
    std::cerr << "upload_bounds: " << error.what() << "\n";
    return 1;
  }
}
