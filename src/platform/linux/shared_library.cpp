#include "platform/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace gpuwhy::platform {

SharedLibrary::SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw LibraryError(dlerror());
}

void* SharedLibrary::find(const char* symbol) const noexcept {
  void* address = dlsym(handle_, symbol);
  // The first call takes the failure and the second frees it. Left to a thread that ends as the
  // program does, it would look like a leak to a sanitizer.
  if (address == nullptr && dlerror() != nullptr) dlerror();
  return address;
}

std::filesystem::path SharedLibrary::name() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace gpuwhy::platform
