#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "diagnose/diagnose.hpp"
#include "diagnose/program/losses.hpp"

namespace gpuwhy::diagnose {
namespace {

using namespace traced;
using Findings = std::vector<Finding>;

constexpr std::array table{
#define GPUWHY_RULE(name) &traced::name,
#include "diagnose/program/rules.def"
#undef GPUWHY_RULE
};

constexpr double fault_share = 0.25;
// Of the time in CUDA past its start: a short run's start-up would hide what a long one suffers.
constexpr double least_share_of_run = 0.03;
// Nobody feels less than this of a whole run, unless it is much of the little that CUDA does.
constexpr double least_share_of_wall = 0.01;
constexpr double least_seconds = 2e-3;
// Every framework takes a second or so to load its kernels and a model.
constexpr double least_share_once = 0.15, least_seconds_once = 0.1;
// A traced run is mostly shorter than a real one, in which the loop weighs more.
constexpr double weight_of_once = 0.1;

/// `whole` is the time that the subject is part of.
bool is_worth_saying(const ProgramRule& rule, const Finding& finding, const Subject& subject,
                     double whole) {
  if (!finding.seconds_lost || finding.severity == Severity::fault || rule.always_said) return true;
  const double lost = *finding.seconds_lost;
  if (finding.once) return lost >= std::max(least_seconds_once, least_share_once * whole);
  if (lost < std::min(least_seconds, fault_share * whole)) return false;
  if (subject.loop != nullptr) return lost >= rule.least_share * whole;
  const double share =
      rule.least_share > ProgramRule{}.least_share ? rule.least_share : least_share_of_run;
  const double working = working_seconds(subject);
  return lost >= share * working &&
         lost >= std::min(least_share_of_wall * whole, fault_share * working);
}

Verdict apply(const ProgramRule& rule, const Subject& subject, double whole, bool once) {
  Verdict finding = rule.judge(subject);
  if (!finding) return std::nullopt;
  finding->id = rule.id;
  finding->once = once;
  finding->steps = subject.steps();
  if (!is_worth_saying(rule, *finding, subject, whole)) return std::nullopt;
  if (finding->may_be_fault && !once && finding->seconds_lost >= fault_share * whole)
    finding->severity = Severity::fault;
  return finding;
}

bool judges_loops(const ProgramRule& rule) {
  return rule.extent != Extent::run && rule.extent != Extent::once;
}

bool has(const Findings& findings, std::string_view id) {
  return std::ranges::count(findings, id, &Finding::id) > 0;
}

/// Leaves out those that others among them imply, and puts the costliest first.
void settle(Findings& findings) {
  for (const ProgramRule* rule : table) {
    const auto own = std::ranges::find(findings, rule->id, &Finding::id);
    if (own == findings.end()) continue;
    // A small loss does not explain a far larger one.
    const auto explains = [&](const ProgramRule* other) {
      if (other == nullptr) return false;
      const auto cause = std::ranges::find(findings, other->id, &Finding::id);
      return cause != findings.end() &&
             2 * cause->seconds_lost.value_or(0) >= own->seconds_lost.value_or(0);
    };
    if (std::ranges::any_of(rule->implied_by, explains)) findings.erase(own);
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::seconds_lost);
}

/// The findings of all loops of the process and GPU that `first` is on, one for each cause.
Findings judge_timeline(const Record& record, const Program& program, const record::Loop& first) {
  std::vector<Subject> subjects;
  double whole = 0;
  for (const record::Loop& loop : program.loops) {
    if (!loop.shares_timeline_with(first)) continue;
    whole += untraced_seconds(subjects.emplace_back(Subject{record, program, loop, &loop}));
  }
  Findings findings;
  for (const Subject& subject : subjects) {
    Findings of_loop;
    for (const ProgramRule* rule : table) {
      if (!judges_loops(*rule)) continue;
      if (Verdict finding = apply(*rule, subject, whole, false))
        of_loop.push_back(std::move(*finding));
    }
    settle(of_loop);
    for (Finding& finding : of_loop) {
      if (subjects.size() > 1)
        finding.evidence.push_back(
            fmt::format("This is in the loop of {}.", phase_name(program, *subject.loop)));
      findings.push_back(std::move(finding));
    }
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::seconds_lost);
  std::erase_if(findings, [seen = std::set<std::string>()](const Finding& finding) mutable {
    return !seen.insert(finding.id).second;
  });

  // A rank that holds up the others does so for a reason of its own, which is what to fix.
  const auto late = std::ranges::find(findings, traced::straggler.id, &Finding::id);
  const auto cause = std::ranges::find_if(findings, [](const Finding& finding) {
    return finding.id != traced::straggler.id && finding.id != communication_bound.id &&
           finding.seconds_lost;
  });
  if (late != findings.end() && cause != findings.end() &&
      2 * *cause->seconds_lost >= late->seconds_lost) {
    late->evidence.push_back(fmt::format("Its own cause is {}: {}", cause->id, cause->summary));
    late->fix = fmt::format("Fix {} on this rank.", cause->id);
    late->sites = cause->sites;
    late->commands.clear();
  }
  return findings;
}

Findings judge_loops(const Record& record, const Program& program) {
  const std::vector<const record::Loop*> timelines = main_loops(program);
  Findings findings;
  for (const record::Loop* loop : timelines) {
    for (Finding& finding : judge_timeline(record, program, *loop)) {
      if (timelines.size() > 1)
        std::tie(finding.gpu, finding.rank) = std::pair(loop->gpu, loop->rank);
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace

std::span<const ProgramRule* const> traced::program_rules() { return table; }

std::vector<Finding> diagnose_program(const Record& record, const Program& program,
                                      const std::vector<Finding>& of_machine) {
  Findings findings = judge_loops(record, program);
  const Subject run{record, program, program};
  const bool has_steps = program.main_loop() != nullptr;
  double in_loops = 0;
  for (const record::Loop& loop : program.loops) {
    if (has_steps && loop.shares_timeline_with(*program.main_loop()))
      in_loops += loop.budget.total();
  }
  for (const ProgramRule* rule : table) {
    const bool also_once =
        rule->extent == Extent::loops_or_once ||
        (rule->extent == Extent::loops_or_other_work && kernel_seconds_after_loops(program));
    if (!program.uses_cuda() || has(findings, rule->id)) continue;
    if (judges_loops(*rule) && !program.loops.empty() && !(has_steps && also_once)) continue;
    const bool once = has_steps && rule->extent != Extent::run;
    Verdict finding =
        apply(*rule, run, has_steps && !once ? in_loops : untraced_seconds(run), once);
    const bool may_be_start_up = finding && has_steps &&
                                 rule->extent == Extent::loops_or_other_work &&
                                 finding->seconds_lost < 2 * seconds_before_loops(program);
    if (finding && !may_be_start_up) findings.push_back(std::move(*finding));
  }
  if (program.loops.empty()) settle(findings);
  // Short kernels that are the cause of a finding need no note of their own.
  if (has(findings, launch_bound.id) || has(findings, over_sync.id) ||
      has(findings, small_copies.id))
    std::erase_if(findings,
                  [](const Finding& finding) { return finding.id == too_small_to_time.id; });

  for (const Finding& finding : of_machine) {
    const auto repeats = [&](const Finding& other) {
      return other.id == finding.id && (!other.gpu || other.gpu == finding.gpu);
    };
    if (std::ranges::none_of(findings, repeats)) findings.push_back(finding);
  }
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    const bool broken_machine = finding.severity == Severity::fault && !finding.seconds_lost;
    const double weight = finding.seconds_lost.value_or(0) * (finding.once ? weight_of_once : 1);
    return std::tuple(!broken_machine, finding.severity != Severity::fault, -weight,
                      finding.severity);
  });
  return findings;
}

}  // namespace gpuwhy::diagnose
