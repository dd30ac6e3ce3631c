#include "cuda/driver.hpp"

namespace gpuwhy::cuda {

std::string Driver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (error_name(result, &name) != CUDA_SUCCESS || error_text(result, &text) != CUDA_SUCCESS) {
    return "error " + std::to_string(result);
  }
  return std::string(text) + " (" + name + ")";
}

}  // namespace gpuwhy::cuda
