#pragma once

#include <stdexcept>
#include <string>

#include "platform/shared_library.hpp"

namespace gpuwhy::cuda {

/// A failed call into one of NVIDIA's libraries; `Result` is that library's status type.
template <class Result>
class CallError : public std::runtime_error {
 public:
  CallError(const char* call, Result result)
      : std::runtime_error(std::string(call) + " failed with error " +
                           std::to_string(static_cast<int>(result))),
        call_(call),
        result_(result) {}

  [[nodiscard]] const char* call() const { return call_; }
  [[nodiscard]] Result result() const { return result_; }

 private:
  const char* call_;
  Result result_;
};

template <class Pointer, auto if_missing>
class Function;

/// One entry of a function table. A library too old to have it answers `if_missing`.
template <class Result, class... Arguments, auto if_missing>
class Function<Result (*)(Arguments...), if_missing> {
 public:
  using Pointer = Result (*)(Arguments...);

  Function(const platform::SharedLibrary& library, const char* symbol)
      : symbol_(symbol), pointer_(reinterpret_cast<Pointer>(library.find(symbol))) {}

  Result operator()(Arguments... arguments) const {
    return pointer_ != nullptr ? pointer_(arguments...) : if_missing;
  }

  /// Throws CallError unless the call succeeds.
  void must(Arguments... arguments) const {
    if (const Result result = (*this)(arguments...); result != Result{}) {
      throw CallError<Result>(symbol_, result);
    }
  }

  [[nodiscard]] const char* symbol() const { return symbol_; }

 private:
  const char* symbol_;
  Pointer pointer_;
};

}  // namespace gpuwhy::cuda
