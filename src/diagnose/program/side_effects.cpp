#include "diagnose/program/side_effects.hpp"

#include <algorithm>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {

double launches_delayed_by_reallocation(const Subject& subject) {
  const record::Stall& stall = subject.work.stalls.reallocations;
  if (subject.steps() == 0 || stall.count < subject.steps()) return 0;
  double in_calls = 0;
  for (const record::CallUse& call : subject.work.calls) {
    if (text::has_any(call.name, {"Malloc", "MemAlloc", "Free"}) && !call.name.ends_with("Async"))
      in_calls += call.use.seconds;
  }
  return std::min(std::max(in_calls - stall.seconds, 0.0), launch_loss(subject).seconds);
}

bool ends_with_pinning(const Subject& subject, const record::Site& site) {
  const record::Profile& work = subject.work;
  using record::Doing;
  const bool uploads = std::ranges::any_of(work.copies, [&](const record::CopyUse& copy) {
    return copy.direction == record::Direction::up && pageable_loss(subject, copy);
  });
  // The line that takes a batch also unmaps the last one, and calls nothing to do so.
  const bool unmaps =
      site.doing == Doing::own_code && !site.calling &&
      std::ranges::any_of(work.stalls.host_work.sites, [&](const record::Site& other) {
        return other.doing == Doing::loader_handover && other.where == site.where;
      });
  return uploads && (site.doing == Doing::loader_handover || unmaps);
}

bool reads_values_singly(const Subject& subject) {
  constexpr std::uint64_t largest_value = 16;
  std::uint64_t reads = 0;
  for (const record::CopyUse& copy : subject.work.copies) {
    if (copy.direction == record::Direction::down && copy.bytes <= largest_value * copy.use.count)
      reads += copy.use.count;
  }
  const record::Stalls& stalls = subject.work.stalls;
  return stalls.small_copies.count > 0 &&
         reads > stalls.waits.count + stalls.small_copies.count / 2 &&
         framework_of(subject) == Framework::pytorch;
}

double launches_between_reads(const Subject& subject) {
  const record::Stalls& stalls = subject.work.stalls;
  if (subject.steps() == 0 || stalls.waits.count < many_waits * subject.steps() ||
      framework_of(subject) != Framework::pytorch)
    return 0;
  // A call of a whole model or its backward pass has launches of other kinds too.
  const auto is_plain = [](const record::Site& site) {
    return !is_within_model(site) && site.package.value_or("torch") == "torch";
  };
  double share = 0;
  for (const record::Site& site : stalls.launches.sites) {
    if (is_plain(site) && std::ranges::any_of(stalls.waits.sites, [&](const record::Site& wait) {
          return wait.where == site.where && wait.share > 0.1 && is_plain(wait);
        }))
      share += site.share;
  }
  return std::min(share, 1.0) *
         (launch_loss(subject).seconds - launches_delayed_by_reallocation(subject));
}

}  // namespace gpuwhy::diagnose::traced
