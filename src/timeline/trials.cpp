#include "timeline/trials.hpp"

#include <unordered_map>
#include <utility>

namespace gpuwhy::timeline {

void drop_checked_trials(std::vector<Mark>& marks) {
  // A candidate is a few kernels, fills and waits.
  constexpr std::size_t longest_trial = 64;
  std::unordered_map<std::uint16_t, std::vector<std::uint32_t>> since_check;
  std::vector<bool> dropped(marks.size());
  for (std::uint32_t i = 0; i < marks.size(); ++i) {
    if (marks[i].checks_candidate) {
      std::vector<std::uint32_t>& trial = since_check[marks[i].thread];
      for (const std::uint32_t position : std::exchange(trial, {})) dropped[position] = true;
      dropped[i] = true;
    } else if (const auto trial = since_check.find(marks[i].thread); trial != since_check.end()) {
      trial->second.push_back(i);
      if (trial->second.size() > longest_trial) since_check.erase(trial);
    }
  }
  std::size_t kept = 0;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (!dropped[i]) marks[kept++] = marks[i];
  }
  marks.resize(kept);
}

bool TimedTrials::includes(const Event& event, Catalog& catalog) {
  if (event.kind == Kind::sample) compiling_ = event.doing == record::Doing::compiling;
  if (!compiling_) {
    *this = {};
    return false;
  }
  if (event.kind == Kind::timing) timing_ = false;
  if (event.kind == Kind::wait) return true;
  // A candidate's arguments are copied anew for each run.
  if (event.kind != Kind::kernel) return event.is_gpu_work() && (timing_ || candidate_ != 0);
  if (catalog.class_of(event.name).fills_integers) {
    timing_ = true;
  } else if (timing_) {
    candidate_ = event.name;
  } else if (event.name != candidate_) {
    // The host may be in its next search while the GPU still runs the steps before that.
    candidate_ = 0;
  }
  return timing_ || event.name == candidate_;
}

}  // namespace gpuwhy::timeline
