#pragma once

#include "diagnose/program/rules.hpp"

// Time that shows as one stall, and that the fix of another cause ends. It counts for that cause.
namespace gpuwhy::diagnose::traced {

/// So many in a step come from a loop within it.
inline constexpr std::uint64_t many_waits = 10;

/// The part of a loop's launch gaps that is due to reallocating: such calls hold the host up while
/// kernels run too, and its launches then come late.
double launches_delayed_by_reallocation(const Subject& subject);

/// Whether this part of the host's work is the passing of pageable batches from a DataLoader's
/// workers, which pinning them moves to another thread.
bool ends_with_pinning(const Subject& subject, const record::Site& site);

/// Whether its runs of small copies are PyTorch's .item() and the like, which are waits.
bool reads_values_singly(const Subject& subject);

/// The launch gaps on lines that read many values in each step. Reading seldom ends those too.
double launches_between_reads(const Subject& subject);

}  // namespace gpuwhy::diagnose::traced
