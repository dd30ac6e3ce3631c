#include "timeline/python_site.hpp"

#include <algorithm>
#include <array>

#include "platform/libraries.hpp"
#include "text/strings.hpp"

namespace gpuwhy::timeline {
namespace {

using platform::PythonFrame;
using record::Doing;
using text::has;
using text::has_any;
using text::is_any;

/// A frame that tells what all the frames within it are for. An empty function stands for any.
struct Sign {
  std::string_view file, function;
  Doing doing;
};

constexpr std::array signs{
    Sign{"torch/utils/data/dataloader.py", "__next__", Doing::loader},
    Sign{"torch/utils/data/dataloader.py", "__iter__", Doing::loader_start},
    Sign{"tensorflow/python/data/", "", Doing::other_loader},
    Sign{"/datasets/iterable_dataset.py", "", Doing::other_loader},
    Sign{"/datasets/arrow_dataset.py", "", Doing::other_loader},
    Sign{"/webdataset/", "", Doing::other_loader},
    Sign{"/grain/", "", Doing::other_loader},
    Sign{"torch/_dynamo/convert_frame.py", "", Doing::compiling},
    Sign{"torch/_inductor/compile_fx.py", "compile_fx_inner", Doing::compiling},
    Sign{"torch/_inductor/cudagraph_trees.py", "record_function", Doing::compiling},
    Sign{"torch/_inductor/runtime/triton_heuristics.py", "autotune_to_one_config",
         Doing::compiling},
    Sign{"torch/_inductor/runtime/triton_heuristics.py", "precompile", Doing::compiling},
    Sign{"torch/utils/cpp_extension.py", "", Doing::compiling},
    Sign{"triton/compiler/compiler.py", "compile", Doing::compiling},
    Sign{"triton/runtime/autotuner.py", "_bench", Doing::compiling},
    Sign{"jax/_src/compiler.py", "", Doing::compiling},
    Sign{"jax/_src/interpreters/mlir.py", "lower_jaxpr_to_module", Doing::compiling},
    Sign{"jax/_src/interpreters/pxla.py", "compile", Doing::compiling},
    Sign{"jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr_dynamic", Doing::compiling},
    Sign{"/dispatcher.py", "_compile_for_args", Doing::compiling},
    Sign{"cupy/cuda/compiler.py", "", Doing::compiling},
    Sign{"polymorphic_function/tracing_compilation.py", "trace_function", Doing::compiling},
    Sign{"/tokenization_utils", "", Doing::tokenizer},
    Sign{"/tokenizers/", "", Doing::tokenizer},
    Sign{"/tiktoken/", "", Doing::tokenizer},
    Sign{"/sentencepiece/", "", Doing::tokenizer},
    Sign{"torch/serialization.py", "load", Doing::loading},
    Sign{"/safetensors/", "load_file", Doing::loading},
    Sign{"/safetensors/", "load_model", Doing::loading},
    Sign{"-packages/", "from_pretrained", Doing::loading},
    Sign{"numpy/lib/", "load", Doing::loading},
    Sign{"numpy/lib/", "read_array", Doing::loading},
    Sign{"torch/serialization.py", "save", Doing::saving},
    Sign{"/safetensors/", "save_file", Doing::saving},
    Sign{"-packages/", "save_pretrained", Doing::saving},
    Sign{"torch/distributed/checkpoint/", "save", Doing::saving},
    Sign{"/orbax/", "save", Doing::saving},
    Sign{"numpy/lib/", "save", Doing::saving},
    Sign{"numpy/lib/", "savez", Doing::saving},
    Sign{"cupy/_creation/from_data.py", "asarray", Doing::uploading},
    Sign{"cupy/_creation/from_data.py", "array", Doing::uploading},
    Sign{"accelerate/utils/modeling.py", "set_module_tensor_to_device", Doing::offloading},
    Sign{"torch/fx/traceback.py", "format_stack", Doing::anomaly_detection},
    Sign{"torch/distributed/distributed_c10d.py", "barrier", Doing::collective},
    Sign{"torch/distributed/distributed_c10d.py", "all_gather_object", Doing::collective},
    // The program has asked for this work itself, unlike a server's requests.
    Sign{"concurrent/futures/_base.py", "result", Doing::other_thread},
    Sign{"concurrent/futures/_base.py", "as_completed", Doing::other_thread},
    Sign{"multiprocessing/pool.py", "get", Doing::other_thread},
    Sign{"multiprocessing/pool.py", "next", Doing::other_thread},
    Sign{"/subprocess.py", "run", Doing::other_thread},
    Sign{"/subprocess.py", "communicate", Doing::other_thread},
    Sign{"<frozen importlib", "", Doing::importing},
};

std::string_view base_name(std::string_view file) { return file.substr(file.rfind('/') + 1); }

/// Users move torch.compile's cache anywhere, but its files are always named "c" and a hash.
bool is_inductors(const PythonFrame& frame) {
  constexpr std::size_t name_length = 52;
  const std::string_view name = base_name(frame.file);
  return has(frame.file, "torchinductor") ||
         (name.starts_with('c') && name.ends_with(".py") &&
          name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == name_length);
}

bool is_users(const PythonFrame& frame) {
  // Code that a compiler has generated lies in its cache, or in no file at all. `python -c` shares
  // its file's name with a dataclass's methods and torch.compile's launchers.
  const bool generated =
      (frame.file.starts_with('<') && !is_any(frame.file, {"<stdin>", "<string>"}) &&
       !frame.file.starts_with("<ipython")) ||
      (frame.file == "<string>" &&
       (frame.function.starts_with("__") || frame.function == "launcher")) ||
      is_inductors(frame) ||
      has_any(frame.file,
              {"torch_compile_cache", "/.triton/", "__autograph_generated", "/torch_geometric."});
  return !generated && !platform::is_in_python_installation(frame.file);
}

/// Whether `frame` is the script that pip writes for a package's command, which only calls its
/// entry.
bool is_installed_command(const PythonFrame& frame, const PythonFrame& called) {
  const std::string_view name = base_name(frame.file);
  return frame.function == "<module>" &&
         (has(called.function, "main") ||
          is_any(called.function, {"cli", "run", "app", "__call__"})) &&
         (frame.file.ends_with(".exe/__main__.py") ||
          (!has(name, ".") && frame.file.ends_with("bin/" + std::string(name))));
}

std::string line_of(const PythonFrame& frame) {
  const std::string file(base_name(frame.file));
  if (!frame.line.empty()) return file + ":" + frame.line;
  return (frame.function == "<module>" ? "" : frame.function + " in ") + file;
}

/// Such as "torch". Empty for the standard library and the user's own files.
std::string_view package_of(const PythonFrame& frame) {
  for (const char* folder : {"/site-packages/", "/dist-packages/", "/python-packages/"}) {
    if (const std::string_view within = text::after(frame.file, folder); !within.empty())
      return within.substr(0, within.find_first_of("/."));
  }
  return {};
}

/// Such as "Image.open": the module and the function.
std::string function_of(const PythonFrame& frame) {
  std::string_view file = frame.file;
  if (base_name(file) == "__init__.py") file = file.substr(0, file.rfind('/'));
  file = base_name(file);
  if (file.starts_with('<')) return frame.function;
  return std::string(file.substr(0, file.rfind('.'))) + "." + frame.function;
}

/// The outermost frame that is a sign, and what it says.
std::pair<std::size_t, Doing> find_sign(std::span<const PythonFrame> frames) {
  std::pair<std::size_t, Doing> found{frames.size(), Doing::own_code};
  for (std::size_t i = frames.size(); i-- > 0;) {
    // A script that is run by importing it is not itself an import.
    if (found.second == Doing::importing && is_users(frames[i]))
      found = {frames.size(), Doing::own_code};
    if (found.second != Doing::own_code) continue;
    const auto* sign = std::ranges::find_if(signs, [&](const Sign& one) {
      return (one.function.empty() || one.function == frames[i].function) &&
             has(frames[i].file, one.file);
    });
    if (sign != signs.end() && !is_users(frames[i])) found = {i, sign->doing};
  }
  return found;
}

Doing loader_part(std::span<const PythonFrame> within) {
  for (const PythonFrame& frame : within) {
    if (frame.file.ends_with("torch/multiprocessing/reductions.py") &&
        frame.function.starts_with("rebuild"))
      return Doing::loader_handover;
    if (!frame.file.ends_with("/dataloader.py")) continue;
    if (frame.function == "_shutdown_workers") return Doing::loader_start;
    if (is_any(frame.function, {"_get_data", "_process_data", "_try_put_index"}))
      return Doing::loader_workers;
  }
  return Doing::loader;
}

void describe_data_set(std::span<const PythonFrame> within_loader, record::Site& site) {
  if (const auto own = std::ranges::find_if(within_loader, is_users); own != within_loader.end())
    site.callback = line_of(*own);
  const auto iterates = [](const PythonFrame& called, const PythonFrame& caller) {
    return caller.file.ends_with("torch/utils/data/_utils/fetch.py") &&
           is_any(called.function, {"__iter__", "__next__"});
  };
  if (std::ranges::adjacent_find(within_loader, iterates) != within_loader.end())
    site.calling = record::iterable_data_set;
}

/// Whatever JAX calls on the way to a launch, jit ends it.
bool calls_jax(const record::Site& site) {
  return is_any(site.package.value_or(""), {"jax", "flax", "equinox", "optax"});
}

/// A decorator's frame, whose name says nothing.
bool is_wrapper(const PythonFrame& frame) {
  return has_any(frame.function, {"wrap", "decorat", "reraise"}) ||
         is_any(frame.function, {"inner", "_fn", "_call_impl"});
}

bool is_in_framework(const PythonFrame& frame) {
  return is_framework(package_of(frame)) || is_inductors(frame);
}

}  // namespace

bool is_for_another_thread(std::span<const PythonFrame> frames) {
  return !frames.empty() && package_of(frames.back()) == "torch" &&
         std::ranges::none_of(frames, is_users);
}

bool is_framework(std::string_view package) {
  return is_any(package, {"torch", "torchvision", "jax", "jaxlib", "optax", "flax", "cupy", "cupyx",
                          "numba", "numba_cuda", "triton", "transformers", "diffusers", "timm",
                          "tensorflow", "keras"});
}

bool is_waiting(const PythonFrame& innermost) {
  if (is_users(innermost)) return false;
  return is_any(base_name(innermost.file),
                {"threading.py", "queue.py", "queues.py", "selectors.py", "socket.py", "ssl.py",
                 "connection.py", "poll.py", "thread.py", "windows_events.py"});
}

record::Site python_site(std::span<const PythonFrame> frames) {
  record::Site site;
  if (frames.empty()) return site;
  const auto [sign, doing] = find_sign(frames);
  site.doing = doing == Doing::loader ? loader_part(frames.first(sign)) : doing;
  // CuPy also compiles kernels there, to convert an array.
  if (doing == Doing::uploading && sign > 0) site.doing = find_sign(frames.first(sign)).second;
  if (sign == frames.size() && is_waiting(frames.front())) site.doing = Doing::waiting;
  if (sign == frames.size() && is_in_framework(frames.front())) site.doing = Doing::framework;

  // A loader calls back into the user's code, but the line to change is the one that uses it.
  const auto from = frames.begin() + static_cast<std::ptrdiff_t>(sign < frames.size() ? sign : 0);
  auto own = std::find_if(from, frames.end(), is_users);
  // In an installed program, the nearest thing to the user's code is what calls the framework.
  if (own == frames.end() || (own != frames.begin() && is_installed_command(*own, *(own - 1)))) {
    const auto installed = std::find_if(from, frames.end(), [](const PythonFrame& frame) {
      return !package_of(frame).empty() && !is_in_framework(frame);
    });
    if (installed != frames.end()) own = installed;
  }
  if (own == frames.end()) own = from;
  site.where = line_of(*own);
  site.function = own->function;
  if (own != frames.begin()) {
    auto next = own - 1;
    while (next != frames.begin() && is_wrapper(*next)) --next;
    const PythonFrame& called = sign < frames.size() && own != from ? *from : *next;
    site.calling = function_of(called);
    if (&called != &frames.front()) site.inside = function_of(frames.front());
    if (const std::string_view package = package_of(called); !package.empty())
      site.package = package;
  }
  if (site.doing == Doing::loader) describe_data_set(frames.first(sign), site);
  if (site.doing == Doing::own_code && calls_jax(site)) site.doing = Doing::framework;
  for (auto frame = own; frame + 1 < frames.end(); ++frame) {
    if (!frame->file.ends_with("torch/nn/modules/module.py")) continue;
    const auto outer = std::find_if(frame, frames.end(), is_users);
    if (outer != frames.end()) site.outside_model = line_of(*outer);
  }
  return site;
}

}  // namespace gpuwhy::timeline
