#pragma once

#include <fmt/format.h>

#include <functional>

#include "diagnose/program/rules.hpp"
#include "diagnose/words.hpp"
#include "record/kernel_class.hpp"

// Arithmetic that the rules about programs share.

namespace gpuwhy::diagnose::traced {

double mean_kernel_seconds(const record::Profile& work);

/// A stall as it would be without a tracer.
struct Loss {
  double seconds = 0;
  /// The tracer's cost was not measured, so a typical one was taken off.
  bool uncertain = false;
};
Loss launch_loss(const Subject& subject);
Loss wait_loss(const Subject& subject);
Loss small_copy_loss(const Subject& subject);

/// The wall time, less all that is known to be the tracer's.
double untraced_seconds(const Subject& subject);

/// The time in CUDA and in its recurring gaps, without starting, loading and compiling.
double working_seconds(const Subject& subject);

/// The share of the host's stalls that is a want of CPUs, if that is large enough to be a cause.
double starved_share(const Subject& subject);

/// The part of a stall in which the host was doing this.
double seconds_doing(const record::Stall& stall, record::Doing doing);

/// The time in which a program that does not train had no request to work on.
double waiting_seconds(const record::Profile& work);

/// Whether gaps between kernels are the program's doing, and not missing records or a neighbour.
bool gaps_are_real(const Subject& subject);

/// What pinned copies reach: measured by a probe, or else by the program's own large ones.
std::optional<double> pinned_rate(const Subject& subject, record::Direction direction);

/// What pinning would save of these copies. Nothing unless they are large, pageable and slower.
std::optional<double> pageable_loss(const Subject& subject, const record::CopyUse& copies);

/// The means of the GPU's counters over the readings that fall within the subject, as shares of the
/// time in which kernels ran.
std::optional<record::Counters> counters_of(const Subject& subject);

/// The kernels for which `seconds_of` is positive: their total, and the worst of them.
struct KernelLoss {
  double seconds = 0;
  /// What they take now.
  double taken = 0;
  std::size_t kernels = 0;
  const record::KernelUse* worst = nullptr;
  std::vector<SiteShare> sites;

  /// Such as "saxpy and 2 other kernels".
  [[nodiscard]] std::string subject() const;
  /// Such as " from train.py:42"; empty without a site.
  [[nodiscard]] std::string origin() const;
};
KernelLoss sum_over_kernels(const Subject& subject,
                            const std::function<double(const record::KernelUse&)>& seconds_of);

/// A kernel's name without its return type, parameters and long template arguments.
std::string short_name(const std::string& kernel);

/// Such as "12 ms a step", or "12 ms" where there are no steps.
std::string each_step(const Subject& subject, double seconds);

/// The longest loop of each process and GPU.
std::vector<const record::Loop*> main_loops(const Program& program);

/// How long a program that is still running has made no step, if that is far longer than its steps.
std::optional<double> seconds_without_steps(const record::Record& record);

/// For a program that has a loop.
double seconds_before_loops(const Program& program);

/// The least time that kernels ran after or between a program's loops, if that is much beside them.
std::optional<double> kernel_seconds_after_loops(const Program& program);

/// Whether it has a kernel of a backward pass or an optimizer.
bool trains(const record::Profile& work, std::uint64_t fewest_launches = 1);

/// Such as "training", or "steps at 3.1 s".
std::string phase_name(const Program& program, const record::Loop& loop);

}  // namespace gpuwhy::diagnose::traced
