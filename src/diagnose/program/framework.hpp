#pragma once

#include "diagnose/program/rules.hpp"

// What a program is written with, and what it does already, so that advice fits it.
namespace gpuwhy::diagnose::traced {

enum class Framework : std::uint8_t { cuda, pytorch, jax, tensorflow, cupy, numba };

Framework framework_of(const std::string& kernel);

/// By whose kernels it runs, or else whose code it was sampled in.
Framework framework_of(const Subject& subject);

/// A library that runs the training loop itself, and is told how by its own options.
enum class Trainer : std::uint8_t { none, transformers, lightning };

Trainer trainer_of(const record::Site& site);
Trainer trainer_of(const Subject& subject);

/// Whether it is a line of a PyTorch module, or one that calls a module or its backward pass.
bool is_within_model(const record::Site& site);

/// Whether @triton.autotune was compiling and timing candidates there.
bool is_tritons_search(const record::Site& site);

/// Whether torch.compile or XLA made some of its kernels.
bool is_compiled(const Subject& subject);

/// If PyTorch's anomaly detection is on, advises turning it off and returns true. It slows every
/// operation and waits after each, which no other remedy undoes.
bool blame_anomaly_detection(const Subject& subject, Finding& finding);

/// Whether it could run under `gpuwhy fix`, and does not yet.
bool could_use_fix(const Subject& subject);

/// Whether CUDA graphs run most of its kernels.
bool uses_graphs(const Subject& subject);

}  // namespace gpuwhy::diagnose::traced
