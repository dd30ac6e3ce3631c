#include "runner/call_sites.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <sstream>

#include "timeline/timeline.hpp"

namespace gpuwhy::runner {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_function = 80;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

bool is_cuda_function(const std::string& name) {
  return starts_with_any(name, {"libcudart", "__cuda", "cudaError"}) ||
         (name.starts_with("cuda") && name.size() > 4 && std::isupper(name[4]) != 0) ||
         name.find("__device_stub_") != std::string::npos;
}

bool is_users_source(std::string_view path) {
  return !path.ends_with(".stub.c") && !path.ends_with("/cuda_runtime.h") &&
         std::ranges::none_of(
             std::array{"/crt/", "/include/c++/", "/thrust/", "/cub/"},
             [&](const char* part) { return path.find(part) != std::string_view::npos; });
}

std::optional<std::string> place(const char* file, Dwarf_Word line) {
  if (file == nullptr || line == 0 || !is_users_source(file)) return std::nullopt;
  return fmt::format("{}:{}", fs::path(file).filename().string(), line);
}

/// The innermost line of the user's, also where a header's code was inlined into it.
std::optional<std::string> source_line(Dwfl_Module* module, Dwarf_Addr address) {
  Dwfl_Line* entry = dwfl_module_getsrc(module, address);
  int line = 0;
  const char* file = dwfl_lineinfo(entry, nullptr, &line, nullptr, nullptr, nullptr);
  if (file == nullptr) return std::nullopt;
  if (auto own = place(file, static_cast<Dwarf_Word>(line))) return own;

  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  Dwarf_Files* files = nullptr;
  Dwarf_Die* scopes = nullptr;
  if (dwarf_getsrcfiles(unit, &files, nullptr) != 0 ||
      dwarf_getscopes(unit, address - bias, &scopes) <= 0)
    return std::nullopt;
  Dwarf_Die innermost = *scopes;
  std::free(scopes);
  const int count = dwarf_getscopes_die(&innermost, &scopes);
  if (count <= 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Die, void (*)(void*)> owner(scopes, std::free);
  for (Dwarf_Die& scope : std::span(scopes, static_cast<std::size_t>(count))) {
    const auto number = [&](unsigned name) {
      Dwarf_Attribute attribute;
      Dwarf_Word value = 0;
      dwarf_formudata(dwarf_attr(&scope, name, &attribute), &value);
      return value;
    };
    if (auto caller = place(dwarf_filesrc(files, number(DW_AT_call_file), nullptr, nullptr),
                            number(DW_AT_call_line)))
      return caller;
  }
  return std::nullopt;
}

std::string function_at(Dwfl_Module* module, Dwarf_Addr address) {
  const char* symbol = dwfl_module_addrname(module, address);
  std::string name = timeline::readable_name(symbol != nullptr ? symbol : "");
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(unnamed)) != std::string::npos;)
    name.erase(at, unnamed.size());
  return name.substr(0, std::min(name.find('('), longest_function));
}

}  // namespace

Dwfl_Module* CallSites::open(const std::string& path) {
  // The standard search for separate debugging files may ask a debuginfod server.
  static const Dwfl_Callbacks callbacks{
      .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                           GElf_Word, char**) { return -1; },
      .section_address = dwfl_offline_section_address};
  const auto [entry, is_new] = files_.try_emplace(path);
  File& file = entry->second;
  if (std::error_code ignored; is_new && fs::is_regular_file(path, ignored)) {
    file.session.reset(dwfl_begin(&callbacks), dwfl_end);
    file.module = dwfl_report_elf(file.session.get(), path.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(file.session.get(), nullptr, nullptr);
  }
  return file.module;
}

std::optional<std::string> CallSites::describe(const std::string& stack) {
  if (stack.starts_with("py ")) return stack.substr(3);
  std::optional<std::string> without_line;
  std::istringstream frames(stack);
  Dwarf_Addr address = 0;
  for (std::string path; frames >> address && std::getline(frames >> std::ws, path);) {
    const std::string file = fs::path(path).filename();
    if (starts_with_any(
            file, {"libcu", "libnv", "libnccl", "libgpuwhy", "libc.so", "libstdc++", "libasan"}))
      continue;
    Dwfl_Module* module = open(path);
    const std::string function = function_at(module, address);
    if (function.empty() || function == "_start" || is_cuda_function(function)) continue;
    if (const auto line = source_line(module, address))
      return fmt::format("{} ({})", *line, function);
    if (!without_line) without_line = fmt::format("{} in {}", function, file);
  }
  return without_line;
}

}  // namespace gpuwhy::runner
