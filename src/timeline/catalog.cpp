#include "timeline/catalog.hpp"

#include "platform/names.hpp"
#include "record/record.hpp"
#include "text/strings.hpp"

namespace gpuwhy::timeline {

std::optional<std::string> Catalog::name(std::uint32_t number) const {
  constexpr std::size_t longest = 400;
  if (number == 0) return std::nullopt;
  return platform::demangled(names.at(number)).substr(0, longest);
}

std::optional<std::string> Catalog::site_text(std::uint32_t number) const {
  const auto place = site(number);
  return place ? std::optional(place->text()) : std::nullopt;
}

std::uint32_t Catalog::first_version_of(std::uint32_t name) {
  while (first_versions_.size() <= name) {
    const auto next = static_cast<std::uint32_t>(first_versions_.size());
    const std::string text = platform::demangled(names.at(next));
    first_versions_.push_back(
        text::has(text, "[abi:v")
            ? versioned_.try_emplace(record::bare_name(text), next).first->second
            : next);
  }
  return first_versions_[name];
}

const record::KernelClass& Catalog::class_of(std::uint32_t name) {
  while (classes_.size() <= name)
    classes_.push_back(
        record::classify_kernel(names.at(static_cast<std::uint32_t>(classes_.size()))));
  return classes_[name];
}

}  // namespace gpuwhy::timeline
