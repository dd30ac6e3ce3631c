#include <algorithm>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/side_effects.hpp"
#include "diagnose/program/sites.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// What `gpuwhy fix` leaves to the driver.
constexpr std::uint64_t smallest_staged_bytes = std::uint64_t{1} << 20U;

/// It stages only plain copies, and not those of arrays, symbols, batches or graphs.
bool calls_can_be_staged(const record::Profile& work) {
  double plain = 0;
  double others = 0;
  for (const record::CallUse& call : work.calls) {
    if (!text::has(call.name, "Memcpy")) continue;
    (text::has_any(call.name, {"2D", "3D", "Array", "toA", "Ato", "Symbol", "Batch", "Peer"})
         ? others
         : plain) += call.use.seconds;
  }
  return plain > others;
}

/// The same amount goes up and comes down again in every step.
bool goes_back_and_forth(const Subject& subject, const std::array<double, 2>& bytes) {
  return subject.steps() > 0 && std::ranges::min(bytes) > 0.8 * std::ranges::max(bytes);
}

bool are_offloaded_weights(const Subject& subject, const record::CopyUse& copies) {
  return subject.steps() > 0 && std::ranges::any_of(copies.sites, [](const record::Site& site) {
           return site.share > 0.5 && site.calling == "modeling.set_module_tensor_to_device";
         });
}

void advise(const Subject& subject, const record::CopyUse& worst,
            const std::array<double, 2>& bytes, Finding& finding) {
  const Framework framework = framework_of(subject);
  const bool round_trip = goes_back_and_forth(subject, bytes);
  if (are_offloaded_weights(subject, worst)) {
    finding.fix =
        "Accelerate keeps weights on the host, and uploads them for every use. Keep the whole "
        "model on the GPU; quantise it if it does not fit.";
  } else if (round_trip && framework == Framework::numba) {
    finding.fix =
        "A NumPy array is copied up and down at every launch. Keep it on the GPU: pass the kernel "
        "cuda.to_device(array), made once.";
  } else if (round_trip) {
    finding.fix =
        "As much comes down as goes up in each step. Keep the array on the GPU between steps if "
        "you can, and else in pinned memory.";
  } else if (framework == Framework::pytorch && subject.steps() > 0 && bytes[0] > bytes[1]) {
    finding.fix =
        "Pin the batches, with pin_memory=True where they are made, and copy them with .to(device, "
        "non_blocking=True).";
  } else if (framework == Framework::pytorch) {
    finding.fix = "For copies that recur, reuse a buffer from torch.empty(..., pin_memory=True).";
  } else if (framework == Framework::cupy) {
    finding.fix = "Keep the data on the GPU, or in arrays from cupyx.empty_pinned.";
  } else if (framework == Framework::numba) {
    finding.fix =
        "Keep the array on the GPU with cuda.to_device, or in memory from cuda.pinned_array.";
  } else if (framework == Framework::cuda) {
    finding.fix = "Allocate the buffers once with cudaMallocHost, and reuse them.";
  } else {
    finding.fix = "Put data that is used again on the GPU once, before the loop.";
  }
}

void add_handover(const Subject& subject, Finding& finding) {
  const record::Stall& stall = subject.work.stalls.host_work;
  double seconds = 0;
  for (const record::Site& site : stall.sites)
    seconds += ends_with_pinning(subject, site) ? site.share * stall.seconds : 0;
  if (!(seconds > 0)) return;
  *finding.seconds_lost += seconds * (1 - starved_share(subject));
  finding.evidence.push_back(
      fmt::format("Taking the batches over from the DataLoader's workers adds {}; with "
                  "pin_memory=True another thread does that.",
                  each_step(subject, seconds)));
}

Verdict judge(const Subject& subject) {
  Finding finding{.seconds_lost = 0};
  const record::CopyUse* worst = nullptr;
  SiteSums sites;
  std::array<double, 2> moved{};
  double stageable = 0;
  for (const auto direction : {record::Direction::up, record::Direction::down}) {
    const auto rate = pinned_rate(subject, direction);
    double& bytes = moved.at(static_cast<std::size_t>(direction));
    double seconds = 0;
    for (const record::CopyUse& copy : subject.work.copies) {
      const auto loss = copy.direction == direction ? pageable_loss(subject, copy) : std::nullopt;
      if (!loss) continue;
      const double lost = *loss;
      *finding.seconds_lost += lost;
      if (copy.bytes / copy.use.count >= smallest_staged_bytes) stageable += lost;
      sites.add(copy, lost);
      finding.upper_bound = finding.upper_bound || !rate;
      bytes += static_cast<double>(copy.bytes);
      seconds += std::max(copy.use.seconds, copy.use.exposed_seconds);
      if (worst == nullptr || copy.use.exposed_seconds > worst->use.exposed_seconds) worst = &copy;
    }
    if (seconds <= 0) continue;
    finding.evidence.push_back(fmt::format(
        "{} go {} in {}, at {}{}.", size_text(bytes), word(direction), time_text(seconds),
        rate_text(bytes / seconds), rate ? "; pinned: " + rate_text(*rate) : ""));
  }
  if (worst == nullptr) return std::nullopt;
  add_handover(subject, finding);

  const std::vector<SiteShare> shares = sites.shares();
  // With its function, where the worst copies are from the first site.
  const bool same = worst->use.site && !shares.empty() &&
                    worst->use.site->starts_with(shares.front().where + " ");
  finding.summary = fmt::format("The GPU waits for copies in pageable memory{}.",
                                same ? from(worst->use.site) : from(shares));
  advise(subject, *worst, moved, finding);
  const bool shares_memory = subject.gpu() != nullptr && subject.gpu()->integrated == true;
  if (could_use_fix(subject) && 2 * stageable > finding.seconds_lost &&
      calls_can_be_staged(subject.work) && !shares_memory) {
    finding.fix += " Or run the program unchanged with the staged copy:";
    finding.commands = {"gpuwhy fix -- YOUR_PROGRAM"};
  }
  return with_sites(std::move(finding), shares);
}

}  // namespace

const ProgramRule pageable_copies{
    .id = "pageable-copies", .judge = judge, .extent = Extent::loops_or_once};

}  // namespace gpuwhy::diagnose::traced
