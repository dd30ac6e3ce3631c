#include "remedy/set_up_budget.hpp"

namespace gpuwhy::remedy {
namespace {

// The driver's own time for a run of copies varies by more than this.
constexpr double unnoticed_share = 0.02;
// In rings, by step. Pinning has a fixed cost, so the starter ring's is more than its share.
constexpr std::array prices_in_rings{3.0 / 64, 4.0, 2.0, 3.0 / 16, 1.0 / 2};
constexpr double price_growth = 4;
// What each thread is expected to add, in units of the driver's one.
constexpr double gain_per_thread = 0.75;
// Waking the crew and filling the pipeline cost every copy about this share of the smallest one.
constexpr double share_lost_to_starting = 0.5;

}  // namespace

SetUpBudget::SetUpBudget(const Settings& settings)
    : prices_(prices_in_rings),
      lost_to_starting_(share_lost_to_starting * static_cast<double>(settings.smallest_bytes)) {
  for (double& price : prices_) price *= static_cast<double>(settings.ring_bytes);
}

double SetUpBudget::saving(double bytes, unsigned helpers) const {
  return (1 - 1 / (gain_per_thread * (helpers + 1))) * (bytes - lost_to_starting_);
}

void SetUpBudget::count_copied(double bytes) { credit_ += unnoticed_share * bytes; }

bool SetUpBudget::affords(Step step, double saving_at_hand) const {
  return credit_ + saving_at_hand >= prices_[static_cast<std::size_t>(step)];
}

void SetUpBudget::spend(Step step) {
  double& price = prices_[static_cast<std::size_t>(step)];
  credit_ -= price;
  price *= price_growth;
}

}  // namespace gpuwhy::remedy
