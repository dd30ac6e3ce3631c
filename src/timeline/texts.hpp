#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace gpuwhy::timeline {

/// Numbers each distinct text, from 1. Past a bound on memory, new texts get 0, the empty one.
class Texts {
 public:
  std::uint32_t number(std::string_view text) {
    if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
    if (text.empty() || bytes_ + text.size() > most_bytes) return 0;
    bytes_ += text.size() + bytes_per_entry;
    const std::uint32_t next = count();
    numbers_.emplace(texts_.emplace_back(text), next);
    return next;
  }

  [[nodiscard]] const std::string& at(std::uint32_t number) const { return texts_.at(number); }
  [[nodiscard]] std::uint32_t count() const { return static_cast<std::uint32_t>(texts_.size()); }

 private:
  static constexpr std::size_t most_bytes = std::size_t{48} << 20U;
  /// What a name costs besides its letters, here and in the sums that are kept for it.
  static constexpr std::size_t bytes_per_entry = 640;

  std::deque<std::string> texts_{""};
  std::unordered_map<std::string_view, std::uint32_t> numbers_;
  std::size_t bytes_ = 0;
};

}  // namespace gpuwhy::timeline
