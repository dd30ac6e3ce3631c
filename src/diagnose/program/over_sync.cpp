#include <algorithm>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/side_effects.hpp"
#include "diagnose/program/sites.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// Fewer are the ends of a program's phases.
constexpr std::uint64_t fewest_waits = 10;
// Two for the loss, and one for each tensor of a batch. More come from the model.
constexpr std::uint64_t waits_of_trainer = 8;

bool mostly_solves(const record::Profile& work) {
  double solving = 0;
  for (const record::KernelUse& kernel : work.kernels)
    solving += record::classify_kernel(kernel.name).solves ? kernel.use.exposed_seconds : 0;
  return 2 * solving > work.budget.kernels;
}

/// Whether there are copies that way for most of the waits.
bool waits_with_copies(const record::Profile& work, record::Direction direction) {
  std::uint64_t copies = 0;
  for (const record::CopyUse& copy : work.copies)
    copies += copy.direction == direction ? copy.use.count : 0;
  return 2 * copies >= work.stalls.waits.count;
}

void advise(const Subject& subject, const record::Stall& stall, bool often, Finding& finding) {
  const Framework framework = framework_of(subject);
  const bool reads = waits_with_copies(subject.work, record::Direction::down);
  // PyTorch ends each blocking copy with this call.
  const bool uploads = stall.name == "cudaStreamSynchronize" &&
                       waits_with_copies(subject.work, record::Direction::up);
  const auto& sites = stall.sites;
  if (reads && !sites.empty() && stall.count <= waits_of_trainer * subject.steps() &&
      trainer_of(sites.front()) == Trainer::transformers) {
    finding.fix =
        "The Trainer reads the loss in every step to leave NaN out of its log, and waits for each "
        "batch's upload. Turn both off, and log seldom:";
    finding.code = {
        R"(TrainingArguments(..., logging_nan_inf_filter=False, accelerator_config={"non_blocking": True}))"};
  } else if (mostly_solves(subject.work)) {
    finding.fix =
        "A solver waits within each call, to read its status. Give it a batch of matrices at once, "
        "and read results only when they are needed.";
  } else if (framework == Framework::cuda) {
    finding.fix = "Wait only where the host needs a result, and test for convergence less often.";
  } else if (!reads && uploads && framework == Framework::pytorch) {
    finding.fix =
        "Each upload waits, even that of one number, as in torch.tensor(x, device=...) or an index "
        "by a list. Make such tensors once, ahead of the loop, and upload the others without "
        "blocking:";
    finding.code = {"tensor.to(device, non_blocking=True)"};
  } else if (!reads) {
    finding.fix =
        "Few of these waits read a result. Remove the calls that only synchronize, or keep them "
        "for when you time the program.";
  } else if (framework == Framework::pytorch && (often || !trains(subject.work))) {
    finding.fix =
        "Keep the values on the GPU and read them together, or only every so many steps. Each "
        ".item(), .cpu(), if or print of a tensor waits:";
    finding.code = {"values = torch.stack(tensors).tolist()"};
  } else if (framework == Framework::pytorch) {
    finding.fix =
        "Each .item(), .cpu(), if or print of a tensor waits, as does .to(device) without "
        "non_blocking=True. Sum on the GPU, and read the sum every so many steps:";
    finding.code = {"total += loss.detach()"};
  } else {
    finding.fix =
        "Keep results on the GPU, and read them only every so many steps. Converting a GPU array "
        "to a number or to NumPy waits, as does printing it.";
  }
}

Verdict judge(const Subject& subject) {
  record::Stall stall = subject.work.stalls.waits;
  Loss loss = wait_loss(subject);
  if (reads_values_singly(subject)) {
    const Loss of_reads = small_copy_loss(subject);
    loss = {loss.seconds + of_reads.seconds, of_reads.uncertain};
    const record::Stall& reads = subject.work.stalls.small_copies;
    const std::uint64_t count = stall.count + reads.count;
    if (reads.seconds > stall.seconds) stall = reads;
    stall.count = count;
  }
  const std::uint64_t steps = subject.steps();
  if (stall.count < (steps > 0 ? std::min(steps, fewest_waits) : fewest_waits) ||
      !gaps_are_real(subject))
    return std::nullopt;
  const std::vector<SiteShare> sites = sites_of(stall);
  const bool often = steps > 0 && stall.count >= 3 * steps;
  const std::string times = often ? fmt::format("{} times a step", stall.count / steps)
                                  : fmt::format("{} times", stall.count);
  Finding finding{
      .summary =
          fmt::format("The host waits for the GPU {}{}, and the GPU then waits for the host.",
                      times, from(sites, "at")),
      .evidence = {fmt::format("Each {} costs it {}.", stall.name.value_or("wait"),
                               time_text(loss.seconds / static_cast<double>(stall.count)))},
      .seconds_lost =
          (loss.seconds + launches_between_reads(subject)) * (1 - starved_share(subject)),
      .upper_bound = loss.uncertain};
  if (!blame_anomaly_detection(subject, finding)) advise(subject, stall, often, finding);
  return with_sites(std::move(finding), sites);
}

}  // namespace

const ProgramRule over_sync{
    .id = "over-sync", .judge = judge, .implied_by = {&autotuning, &recompiling}};

}  // namespace gpuwhy::diagnose::traced
