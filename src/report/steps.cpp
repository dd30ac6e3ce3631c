#include "report/steps.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "text/strings.hpp"

namespace gpuwhy::report {
namespace {

namespace traced = diagnose::traced;
using diagnose::share_text;
using diagnose::time_text;
using record::Doing;

const char* label_of(Doing doing, bool trains) {
  switch (doing) {
    case Doing::loader:
    case Doing::loader_workers:
    case Doing::loader_start:
    case Doing::loader_handover:
    case Doing::other_loader:
      return "waiting for the loader";
    case Doing::tokenizer:
      return "tokenizing";
    case Doing::compiling:
      return "compiling and loading code";
    case Doing::loading:
    case Doing::saving:
    case Doing::file:
      return "reading and writing files";
    case Doing::sleeping:
      return "sleeping";
    case Doing::waiting:
      return trains ? "waiting for a thread or process" : "waiting for work";
    case Doing::collective:
      return "communication";
    default:
      return "host work";
  }
}

/// Such as "convolutions 61%, element-wise 22%".
std::string kernel_mix(const record::Loop& loop) {
  constexpr std::array labels{"products", "convolutions", "attention", "element-wise",
                              "norms",    "reductions",   "layout",    "optimizer"};
  constexpr double least_share = 0.1;
  std::array<std::pair<double, const char*>, labels.size()> shares{};
  for (const record::KernelUse& kernel : loop.kernels) {
    const auto job = static_cast<std::size_t>(record::classify_kernel(kernel.name).job);
    if (job < labels.size())
      shares.at(job) = {shares.at(job).first + kernel.use.exposed_seconds / loop.budget.kernels,
                        labels.at(job)};
  }
  std::ranges::stable_sort(shares, std::greater(), &std::pair<double, const char*>::first);
  std::vector<std::string> parts;
  for (const auto& [share, label] : shares) {
    if (share >= least_share && parts.size() < 2)
      parts.push_back(fmt::format("{} {}", label, share_text(share)));
  }
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

}  // namespace

const record::Loop* leading_loop(const Report& report) {
  const auto& program = report.record.program;
  const record::Loop* loop = program && !report.comparison ? program->main_loop() : nullptr;
  if (loop == nullptr || !(loop->budget.total() > 0)) return nullptr;
  // Ranks keep in step, so the one with the worst finding shows most.
  for (const record::Loop* main : traced::main_loops(*program)) {
    if (main->steps > 0 && main->budget.total() > 0 && !report.findings.empty() &&
        report.findings.front().gpu == main->gpu)
      return main;
  }
  return loop;
}

double gpu_busy_share(const record::Loop& loop) {
  double busy = loop.budget.kernels;
  for (const record::CopyUse& copy : loop.copies) {
    if (copy.direction == record::Direction::device)
      busy += std::min(copy.use.exposed_seconds, copy.use.seconds);
  }
  return busy > 0 ? std::min(busy / loop.budget.total(), 1.0) : 0;
}

std::string step_headline(const Report& report, const record::Loop& loop) {
  const double step = loop.mean_step_seconds();
  const double waiting = loop.per_step(traced::waiting_seconds(loop));
  std::string text = waiting > step / 4 ? fmt::format("a step comes every {} and takes {}",
                                                      time_text(step), time_text(step - waiting))
                                        : "a step takes " + time_text(step);
  double lost = 0;
  double bounded = 0;
  for (const diagnose::Finding& finding : report.findings) {
    // A straggler's loss is that of its own cause over again.
    const bool counts = finding.steps == loop.steps && finding.gpu.value_or(loop.gpu) == loop.gpu &&
                        finding.id != traced::straggler.id;
    const double seconds = counts ? finding.seconds_lost.value_or(0) : 0;
    lost += seconds;
    bounded += finding.upper_bound ? seconds : 0;
  }
  if (!(lost > 0)) return text;
  const double untraced =
      traced::untraced_seconds({report.record, *report.record.program, loop, &loop});
  // Estimates that overlap must not add up to the whole step.
  const double left = std::max(loop.per_step(untraced - lost) - waiting, (step - waiting) / 20);
  return fmt::format("{}, and could take {} {}", text,
                     2 * bounded > lost ? "as little as" : "about", time_text(left));
}

std::string loop_title(const record::Record& record, const record::Loop& loop) {
  constexpr std::array frameworks{"",        "PyTorch · ", "JAX · ", "TensorFlow · ",
                                  "CuPy · ", "Numba · "};
  const record::Program& program = record.program.value();
  const auto framework =
      static_cast<std::size_t>(traced::framework_of({record, program, loop, &loop}));
  double start = loop.start_seconds;
  for (const record::Loop& other : program.loops)
    start = other.shares_timeline_with(loop) ? std::min(start, other.start_seconds) : start;
  const double compiling =
      std::min(program.stalls.compiling.seconds - loop.stalls.compiling.seconds, start);
  std::string text =
      fmt::format("{}{}", frameworks.at(framework), text::counted(loop.steps, "step"));
  if (program.windowed != true && start > std::max(loop.mean_step_seconds(), 0.05))
    text += fmt::format(" after {} of start-up", time_text(start));
  if (compiling > std::max(start / 10, 0.05))
    text += fmt::format(" ({} compiling)", time_text(compiling));
  if (const auto seconds = traced::kernel_seconds_after_loops(program))
    text += fmt::format(", and at least {} of other kernels later", time_text(*seconds));
  return text + " · GPU busy " + share_text(gpu_busy_share(loop));
}

Table step_table(const record::Loop& loop) {
  const record::Budget& budget = loop.budget;
  const record::Stalls& stalls = loop.stalls;
  // A lone small download is a wait, and is counted as one.
  double reading = 0;
  // The loop around a run of small copies is part of their cost.
  double between_copies = stalls.small_copies.seconds;
  for (const record::CopyUse& copy : loop.copies) {
    if (!copy.is_small()) continue;
    if (copy.direction == record::Direction::down) reading += copy.use.exposed_seconds;
    between_copies -= copy.use.exposed_seconds;
  }
  std::map<std::string, double> parts{
      {"kernels" + kernel_mix(loop), budget.kernels},
      {"communication", budget.communication},
      {"copies",
       budget.copies - std::min(reading, stalls.waits.seconds) + std::max(between_copies, 0.0)},
      {"allocation", budget.allocation},
      {"launching", stalls.launches.seconds},
      {"idle around waits", stalls.waits.seconds},
      {"single long pauses", stalls.pauses.seconds},
      {label_of(Doing::compiling, false), stalls.compiling.seconds + budget.loading},
      {label_of(Doing::own_code, false), stalls.host_work.seconds}};
  const bool trains = traced::trains(loop);
  for (const record::Site& site : stalls.host_work.sites) {
    parts[label_of(Doing::own_code, trains)] -= site.share * stalls.host_work.seconds;
    parts[label_of(site.doing, trains)] += site.share * stalls.host_work.seconds;
  }
  std::vector<std::pair<std::string, double>> sorted(parts.begin(), parts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, double>::second);
  double rest = budget.total();
  for (const auto& [label, seconds] : sorted) rest -= seconds;
  sorted.emplace_back("other gaps", rest);

  constexpr double least_share = 0.01;
  Table table{{"a step", time_text(loop.mean_step_seconds()), ""}};
  for (const auto& [label, seconds] : sorted) {
    const double share = seconds / budget.total();
    if (share >= least_share)
      table.lines.push_back({{label, time_text(loop.per_step(seconds)), share_text(share)}, share});
  }
  return table;
}

Table loops_table(const record::Program& program) {
  constexpr std::size_t most_lines = 16;
  Table table{{"loop", "steps", "each", "GPU busy"}};
  const std::size_t timelines = traced::main_loops(program).size();
  for (const record::Loop& loop : program.loops) {
    if (program.loops.size() < 2) break;
    if (table.lines.size() == most_lines) {
      table.lines.push_back(
          {{fmt::format("and {} more", program.loops.size() - most_lines), "", "", ""}});
      break;
    }
    std::vector<std::string> name;
    if (timelines > 1)
      name.push_back(loop.rank ? fmt::format("rank {}", *loop.rank)
                               : fmt::format("GPU {}, process {}", loop.gpu, loop.process));
    if (timelines < program.loops.size()) name.push_back(traced::phase_name(program, loop));
    table.lines.push_back({{fmt::format("{}", fmt::join(name, ", ")),
                            loop.steps > 0 ? std::to_string(loop.steps) : "-",
                            time_text(loop.mean_step_seconds()), share_text(gpu_busy_share(loop))},
                           gpu_busy_share(loop)});
  }
  return table;
}

}  // namespace gpuwhy::report
