#include <algorithm>
#include <cmath>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/side_effects.hpp"
#include "diagnose/program/sites.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

using record::Doing;

constexpr auto share_of_kind = &std::pair<const Doing, double>::second;

/// Other rules speak of these.
bool is_hosts_work(const Subject& subject, const record::Site& site) {
  const Doing doing = site.doing;
  if (doing == Doing::framework && starved_share(subject) > 0) return false;
  return !ends_with_pinning(subject, site) && doing != Doing::collective &&
         (doing != Doing::waiting || trains(subject.work)) &&
         (doing != Doing::loading || subject.loop != nullptr);
}

/// Workers make batches side by side, while this process goes on with its step.
void advise_workers(const Subject& subject, Finding& finding) {
  constexpr double headroom = 1.5, most_workers = 16;
  const double loading = seconds_doing(subject.work.stalls.host_work, Doing::loader);
  const double rest = std::max(subject.work.budget.total() - loading, loading / 100);
  const auto& cpus = subject.program.cpus;
  const double spare = cpus ? cpus->usable - 1 : most_workers;
  if (spare < 1) {
    finding.fix =
        "This process may use only one CPU. Ask for more, and give the DataLoader num_workers; or "
        "prepare the data once, ahead of the run.";
    return;
  }
  const double workers =
      std::min({std::max(std::ceil(headroom * loading / rest), 2.0), spare, most_workers});
  *finding.seconds_lost -= std::max(loading / workers - rest, 0.0);
  finding.upper_bound = !cpus || *finding.seconds_lost > 1.2 * loading;
  finding.fix = "Make the batches in worker processes" +
                (cpus ? fmt::format("; this one may use {} CPUs:", cpus->usable) : ":");
  if (std::ranges::any_of(subject.work.stalls.host_work.sites, [](const record::Site& site) {
        return site.calling == record::iterable_data_set;
      }))
    finding.fix.insert(0,
                       "Have the IterableDataset split its data by get_worker_info(), or each "
                       "worker will yield all of it. ");
  finding.code = {
      trainer_of(subject) == Trainer::transformers
          ? fmt::format("TrainingArguments(..., dataloader_num_workers={})", workers)
          : fmt::format("DataLoader(..., num_workers={}, pin_memory=True, persistent_workers=True)",
                        workers)};
}

/// `gpuwhy fix` spreads large copies into pinned memory over the spare CPUs.
void advise_parallel_copy(const Subject& subject, Finding& finding) {
  constexpr std::uint64_t smallest_spread_bytes = std::uint64_t{4} << 20U;
  constexpr int fewest_cpus = 4;
  const bool large = std::ranges::any_of(subject.work.copies, [&](const record::CopyUse& copy) {
    return copy.direction == record::Direction::up && 2 * copy.use.count >= subject.steps() &&
           copy.bytes >= smallest_spread_bytes * copy.use.count;
  });
  const auto& cpus = subject.program.cpus;
  if (!large || !could_use_fix(subject) || (cpus && cpus->usable < fewest_cpus)) return;
  finding.fix += " Or run the program unchanged, with several threads for that copy:";
  finding.commands = {"gpuwhy fix -- YOUR_PROGRAM"};
}

struct Cause {
  const char *what, *fix;
};

Cause cause_of(Doing doing) {
  switch (doing) {
    case Doing::loader:
      return {"while a DataLoader makes each batch in this process",
              "Make the batches in worker processes, with its num_workers."};
    case Doing::loader_workers:
      return {"for a DataLoader's workers",
              "They do not keep up. Use more of them if there are CPUs to spare, make each sample "
              "cheaper, or decode and augment on the GPU."};
    case Doing::loader_start:
      return {"while a DataLoader starts and stops its workers",
              "Keep them from one epoch to the next, with persistent_workers=True."};
    case Doing::loader_handover:
      return {"while batches are taken over from a DataLoader's workers",
              "With pin_memory=True another thread does that. Each tensor is passed apart, so "
              "collate them into few."};
    case Doing::other_loader:
      return {"for the input pipeline",
              "Prepare batches ahead of the step, in parallel: prefetch them, or process the data "
              "set once and store the result."};
    case Doing::tokenizer:
      return {"for a tokenizer",
              "Tokenize once, ahead of the loop, or in a loader's workers; give the tokenizer "
              "whole batches."};
    case Doing::saving:
      return {"while a file is saved",
              "Save less often, or copy the state to the host and write it on another thread."};
    case Doing::loading:
    case Doing::file:
      return {"while a file is read or written",
              "Do that on another thread, ahead of the step, or keep the data in memory."};
    case Doing::uploading:
      return {"while CuPy prepares a host array for its upload",
              "Keep the data on the GPU, or make it in an array from cupyx.empty_pinned and upload "
              "that with set()."};
    case Doing::offloading:
      return {"while Accelerate moves the model's weights",
              "Keep the whole model on the GPU; quantise it if it does not fit."};
    case Doing::anomaly_detection:
      return {"for PyTorch's anomaly detection",
              "Turn detect_anomaly off once the fault is found."};
    case Doing::sleeping:
      return {"while the program sleeps",
              "Remove the sleep, or queue the next step's work before it."};
    case Doing::waiting:
    case Doing::other_thread:
      return {"while the launching thread waits for another thread or process",
              "Speed up whatever feeds it, or run several of them. Python's threads take turns, so "
              "use processes for Python code."};
    case Doing::importing:
      return {"for an import", "Import before the loop."};
    default:
      return {"for the program's own work on the host",
              "Do that work less often, on the GPU, or on another thread while the GPU runs the "
              "previous step."};
  }
}

/// A smaller part with a known remedy is more use than general advice.
void advise_named_part(std::map<Doing, double> kinds, Finding& finding) {
  constexpr double least_share = 0.25;
  // A framework hands parts of each call to threads of its own.
  for (const Doing vague : {Doing::own_code, Doing::waiting, Doing::other_thread}) kinds[vague] = 0;
  const auto [doing, share] = *std::ranges::max_element(kinds, {}, share_of_kind);
  if (share < least_share) return;
  const Cause cause = cause_of(doing);
  finding.fix = fmt::format("For {} of that time the GPU waits {}. {}", share_text(share),
                            cause.what, cause.fix);
}

Verdict judge(const Subject& subject) {
  const record::Stall& stall = subject.work.stalls.host_work;
  if (stall.count < (subject.steps() > 0 ? 1 : record::fewest_recurring_gaps) ||
      !gaps_are_real(subject))
    return std::nullopt;
  double share = 1;
  // What no sample covers is the program's own code.
  std::map<Doing, double> kinds{{Doing::own_code, 1}};
  for (const record::Site& site : stall.sites) {
    kinds[Doing::own_code] -= site.share;
    const bool plain = site.doing == Doing::framework || site.doing == Doing::other;
    if (is_hosts_work(subject, site)) {
      kinds[plain ? Doing::own_code : site.doing] += site.share;
    } else {
      share -= site.share;
    }
  }
  const Doing doing = std::ranges::max_element(kinds, {}, share_of_kind)->first;
  const Cause cause = cause_of(doing);
  // Without samples, all that is known is where the gaps end.
  const bool sampled = std::ranges::any_of(
      stall.sites, [](const record::Site& site) { return site.doing != Doing::other; });
  const std::vector<SiteShare> sites =
      sites_of(stall, [&](const record::Site& site) { return is_hosts_work(subject, site); });
  const bool placed = sampled && !sites.empty() && sites.front().share >= 0.2;
  Finding finding{
      .summary =
          fmt::format("The GPU waits {}{}.", cause.what, placed ? "," + from(sites, "at") : ""),
      .evidence = {fmt::format(
          "It idles {} {}; kernels run {}.",
          stall.count == 1 ? "once, for" : fmt::format("{} times, on average for", stall.count),
          time_text(stall.seconds / static_cast<double>(stall.count)),
          each_step(subject, subject.work.budget.kernels))},
      .fix = cause.fix,
      .seconds_lost = std::max(share, 0.0) * stall.seconds * (1 - starved_share(subject)),
      .upper_bound = true,
      .may_be_fault = stall.count > 1};
  if (doing == Doing::loader) advise_workers(subject, finding);
  if (doing == Doing::uploading) advise_parallel_copy(subject, finding);
  if (doing == Doing::own_code) advise_named_part(kinds, finding);
  if (doing == Doing::other_thread && !trains(subject.work))
    finding.evidence.emplace_back(
        "If that is a wait for requests, nothing is lost: trace the program under load.");
  if (!sampled && !sites.empty())
    finding.evidence.push_back("The gaps end at launches" + from(sites) + ".");
  const auto first =
      std::ranges::find(stall.sites, placed ? sites.front().where : "", &record::Site::where);
  if (placed && first->inside && doing == Doing::loader) {
    finding.evidence.push_back(
        fmt::format("The slowest part is {}{}.", *first->inside, from(first->callback)));
  } else if (placed && first->calling) {
    finding.evidence.push_back(
        fmt::format("That {} calls {}{}.", text::has(first->where, ":") ? "line" : "code",
                    *first->calling, first->inside ? ", and above all " + *first->inside : ""));
  }
  return with_sites(std::move(finding), sites);
}

}  // namespace

const ProgramRule host_bound{.id = "host-bound", .judge = judge, .implied_by = {&autotuning}};

}  // namespace gpuwhy::diagnose::traced
