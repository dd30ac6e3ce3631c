#include "timeline/track.hpp"

#include <algorithm>
#include <cmath>

namespace gpuwhy::timeline {
namespace {

constexpr std::size_t step_parts = 128, lane_slices = 100;
// Servers capture one graph for each layer, or one for the whole model.
constexpr std::size_t kernels_of_whole_graph = 100;

constexpr std::uint64_t largest_number = 16;

// Copies take six symbols, by direction and whether they are small.
// Each kernel has two: alone, and leading a graph.
constexpr std::uint32_t wait_symbol = 6;
std::uint32_t kernel_symbol(std::uint32_t name, bool in_graph) {
  return 8 + 2 * name + (in_graph ? 1 : 0);
}

/// Whether the loops are what the program is about, and not some repeats while it sets up. With
/// `may_be_outworked`, more may have run outside them, as a compiler's trials do.
bool matter(const std::vector<record::Loop>& loops, const record::Profile& outside,
            bool may_be_outworked) {
  double seconds = 0;
  double kernel_seconds = 0;
  std::uint64_t kernels = 0;
  for (const record::Loop& loop : loops) {
    seconds += loop.budget.total();
    kernel_seconds += loop.budget.kernels;
    kernels += loop.kernel_count;
  }
  return 10 * seconds >= outside.budget.kernels + outside.budget.copies &&
         (may_be_outworked || kernel_seconds >= outside.budget.kernels ||
          kernels >= outside.kernel_count);
}

}  // namespace

void Track::preview(const Event& event, const Event* partner) {
  if (event.kind == Kind::range) ranges_.push_back(event);
  if (trials_.includes(event, *catalog_)) {
    saw_trials_ = true;
    return;
  }
  const auto thread = static_cast<std::uint16_t>(partner != nullptr ? partner->lane : event.lane);
  if (event.kind == Kind::wait)
    marks_.push_back({event.end, event.end, event.start, wait_symbol, 0, thread});
  if (!event.is_gpu_work()) return;
  Mark mark{event.start,
            event.end,
            partner != nullptr ? partner->start : event.start,
            0,
            static_cast<float>(event.seconds()),
            thread};
  const bool in_graph = partner != nullptr && partner->kind == Kind::graph_launch;
  if (in_graph && event.correlation == graph_) {
    Mark& graph = marks_[graph_mark_];
    graph.end = std::max(graph.end, event.end);
    graph.seconds += mark.seconds;
    graph.of_whole_step = ++graph_kernels_ >= kernels_of_whole_graph;
    return;
  }
  if (in_graph) {
    graph_ = event.correlation;
    graph_mark_ = marks_.size();
    graph_kernels_ = 1;
  }
  if (event.kind == Kind::copy && !in_graph) {
    mark.symbol = static_cast<std::uint32_t>(event.direction) +
                  (event.amount <= record::largest_small_copy ? 3 : 0);
    mark.is_copy = true;
    mark.downloads = event.direction == Direction::down;
    // Frameworks upload single numbers within any layer.
    mark.of_whole_step =
        mark.downloads || (event.direction == Direction::up && event.amount > largest_number);
  } else {
    mark.symbol = kernel_symbol(catalog_->first_version_of(event.name), in_graph);
    mark.is_graph = in_graph;
    mark.is_kernel = in_graph || event.kind == Kind::kernel;
    const record::KernelClass& kind = catalog_->class_of(event.name);
    mark.of_whole_step = mark.optimises = kind.job == record::Job::optimizer;
    mark.attends = kind.job == record::Job::attention;
    mark.multiplies = kind.job == record::Job::product || kind.job == record::Job::convolution;
    mark.normalises = kind.job == record::Job::normalisation;
    mark.checks_candidate = kind.checks_candidate;
    if (kind.checks_candidate) saw_trials_ = true;
  }
  marks_.push_back(mark);
}

void Track::plan(Nanoseconds until) {
  std::ranges::stable_sort(marks_, {}, &Mark::at);
  drop_checked_trials(marks_);
  for (Step step : finder_.find(marks_, ranges_, catalog_->names)) {
    if (step.start >= until) break;
    const Nanoseconds earliest = std::max(planned_until_, entered_until_);
    if (step.end - earliest <= (step.end - step.start) / 2) continue;
    step.start = std::max(step.start, earliest);
    planned_.push_back(step);
    planned_until_ = step.end;
  }
  marks_ = std::vector<Mark>();
  ranges_ = std::vector<Event>();
  graph_ = 0;
  trials_ = {};
  phases_.resize(finder_.phases().size());
  choose_typical_steps();
}

void Track::choose_typical_steps() {
  for (std::size_t phase = 0; phase < phases_.size(); ++phase) {
    if (phases_[phase].typical) continue;
    std::vector<Step> steps;
    std::ranges::copy_if(planned_, std::back_inserter(steps),
                         [&](const Step& step) { return step.phase == phase; });
    if (steps.empty()) continue;
    const auto middle = steps.begin() + std::ssize(steps) / 2;
    std::ranges::nth_element(steps, middle, {},
                             [](const Step& step) { return step.end - step.start; });
    phases_[phase].typical = *middle;
    phases_[phase].lanes.seconds = to_seconds(middle->end - middle->start);
  }
}

void Track::pass_steps_until(Nanoseconds time) {
  while (!planned_.empty() && planned_.front().start <= time) {
    const Step step = planned_.front();
    if (!in_step_) sweep_.switch_to(step.phase + 1, step.start);
    in_step_ = true;
    if (step.end > time) return;
    PhaseSums& phase = phases_[step.phase];
    if (phase.steps++ == 0) phase.start = step.start;
    phase.end = step.end;
    phase.step_seconds.add(sweep_.end_step(step.end), step_parts);
    planned_.pop_front();
    in_step_ = false;
    if (planned_.empty() || planned_.front().start > step.end) sweep_.switch_to(0, step.end);
  }
}

void Track::draw(const Event& event, PhaseSums& phase) {
  const Step& step = *phase.typical;
  if (event.end <= step.start || event.start >= step.end ||
      !(event.is_call() || event.is_gpu_work()))
    return;
  record::StepLanes& lanes = phase.lanes;
  record::Samples* lane = event.kind == Kind::wait ? &lanes.waits : &lanes.calls;
  if (event.kind == Kind::copy) {
    lane = &lanes.copies;
  } else if (event.is_gpu_work()) {
    const bool communicates = catalog_->class_of(event.name).job == record::Job::communication;
    lane = communicates ? &lanes.communication : &lanes.kernels;
  }
  lane->resize(lane_slices);
  const double slice = static_cast<double>(step.end - step.start) / lane_slices;
  const double from = std::max(static_cast<double>(event.start - step.start) / slice, 0.0);
  const double to = static_cast<double>(event.end - step.start) / slice;
  for (auto i = static_cast<std::size_t>(from); i < lane_slices && static_cast<double>(i) < to;
       ++i) {
    const auto left = static_cast<double>(i);
    (*lane)[i] += std::min(to, left + 1) - std::max(from, left);
  }
}

void Track::enter(const Event& event, const Event* partner) {
  pass_steps_until(event.start);
  entered_until_ = std::max(entered_until_, event.start);
  for (PhaseSums& phase : phases_) {
    if (phase.typical) draw(event, phase);
  }
  sweep_.enter(event, partner);
}

std::vector<record::Loop> Track::finish(Nanoseconds start, std::size_t most_listed) {
  pass_steps_until(planned_until_);
  sweep_.drain();
  std::vector<record::Loop> loops;
  bool whole_steps = false;
  double longest = 0;
  for (std::size_t i = 0; i < phases_.size(); ++i) {
    const PhaseSums& phase = phases_[i];
    if (phase.steps == 0) continue;
    record::Loop& loop = loops.emplace_back();
    sweep_.fill(loop, i + 1, most_listed);
    loop.range = catalog_->name(finder_.phases()[i].range);
    loop.steps = phase.steps;
    loop.start_seconds = to_seconds(std::max(phase.start, start) - start);
    loop.end_seconds = to_seconds(std::max(phase.end, start) - start);
    loop.step_seconds = phase.step_seconds.means();
    record::StepLanes& lanes = loop.typical_step = phase.lanes;
    for (record::Samples* lane :
         {&lanes.calls, &lanes.waits, &lanes.copies, &lanes.kernels, &lanes.communication}) {
      for (double& share : *lane) share = std::round(100 * std::min(share, 1.0)) / 100;
    }
    whole_steps = whole_steps || finder_.phases()[i].is_whole_step;
    longest = std::max(longest, loop.budget.total());
  }
  constexpr double least_phase_share = 0.03;
  std::erase_if(loops, [&](const record::Loop& loop) {
    return !(loop.budget.total() > least_phase_share * longest);
  });
  record::Loop outside;
  sweep_.fill(outside, 0, most_listed);
  if (loops.empty() || !matter(loops, outside, whole_steps || saw_trials_)) return {outside};
  return loops;
}

}  // namespace gpuwhy::timeline
