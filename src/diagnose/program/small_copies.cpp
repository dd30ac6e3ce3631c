#include <algorithm>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/side_effects.hpp"
#include "diagnose/program/sites.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// Fewer are a program's arguments and results.
constexpr std::uint64_t fewest_copies = 50;

/// over-sync judges only the loops of a program that has any.
bool is_left_to_over_sync(const Subject& subject) {
  std::uint64_t in_loops = 0;
  for (const record::Loop& loop : subject.program.loops) in_loops += loop.stalls.small_copies.count;
  return reads_values_singly(subject) &&
         (subject.program.loops.empty() || 2 * in_loops > subject.work.stalls.small_copies.count);
}

Verdict judge(const Subject& subject) {
  const record::Stall& stall = subject.work.stalls.small_copies;
  if (stall.count < fewest_copies || !gaps_are_real(subject) || is_left_to_over_sync(subject))
    return std::nullopt;
  // No line of the user's can batch those of a backward pass, such as DDP's into its buckets.
  if (!stall.sites.empty() && stall.sites.front().calling == "_tensor.backward")
    return std::nullopt;
  double bytes = 0;
  double count = 0;
  for (const record::CopyUse& copy : subject.work.copies) {
    if (!copy.is_small()) continue;
    bytes += static_cast<double>(copy.bytes);
    count += static_cast<double>(copy.use.count);
  }
  const double mean_bytes = bytes / std::max(count, 1.0);
  const auto rate = pinned_rate(subject, record::Direction::up);
  const double batched = rate ? mean_bytes * static_cast<double>(stall.count) / *rate : 0;
  const Loss loss = small_copy_loss(subject);
  const std::vector<SiteShare> sites = sites_of(stall);
  return with_sites(
      {.summary = fmt::format(
           "The GPU waits for {} small copies{}, which cost more to issue than to move.",
           stall.count, from(sites)),
       .evidence = {fmt::format(
           "Each {} takes {} for {:.0f} bytes on average.", stall.name.value_or("copy"),
           time_text(loss.seconds / static_cast<double>(stall.count)), mean_bytes)},
       .fix = framework_of(subject) == Framework::cuda
                  ? "Pack them into one buffer and copy that, or submit them together with "
                    "cudaMemcpyBatchAsync."
                  : "Stack the values into one array and move that once, or make them on the GPU. "
                    "Reading or setting a single element of a GPU array is such a copy.",
       .seconds_lost = loss.seconds - batched,
       .upper_bound = loss.uncertain},
      sites);
}

}  // namespace

const ProgramRule small_copies{
    .id = "small-copies", .judge = judge, .extent = Extent::loops_or_once};

}  // namespace gpuwhy::diagnose::traced
