#pragma once

#include <dlfcn.h>
#include <wick/internal/check.h>

#include <filesystem>

namespace wick {

template <class Function>
Function* function_in(void* library, const char* name) {
  void* const address = dlsym(library, name);
  if (address == nullptr) fail("{}", dlerror());
  return reinterpret_cast<Function*>(address);
}

/// A file beside the library that calls this, unless the environment variable names another.
inline std::filesystem::path plugin_path(const char* file, const char* variable) {
  if (const char* const path = secure_getenv(variable)) return path;
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&plugin_path), &library);
  return std::filesystem::path(library.dli_fname).replace_filename(file);
}

}  // namespace wick
