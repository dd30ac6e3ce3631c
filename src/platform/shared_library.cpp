#include "platform/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace gpuwhy::platform {

SharedLibrary::SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw LibraryError(dlerror());
}

void* SharedLibrary::find(const char* symbol) const noexcept { return dlsym(handle_, symbol); }

std::filesystem::path SharedLibrary::file() const {
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return {};
  std::error_code ignored;
  return std::filesystem::canonical(map->l_name, ignored);
}

}  // namespace gpuwhy::platform
