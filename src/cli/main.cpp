#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "runner/worker.hpp"
#include "runner/worker_process.hpp"

namespace gpuwhy::cli {
namespace {

CLI::Validator seconds_up_to(double most) {
  return {[most](const std::string& text) {
            double seconds = 0;
            const bool valid =
                CLI::detail::lexical_cast(text, seconds) && seconds > 0 && seconds <= most;
            return valid ? ""
                         : fmt::format("{} is not a number of seconds above 0 and up to {}", text,
                                       most);
          },
          ""};
}

void add_output_options(CLI::App& app, OutputOptions& options) {
  app.add_option("--format", options.format, "The report's format (default: text)")
      ->check(CLI::IsMember({"text", "json", "markdown"}))
      ->option_text("text|json|markdown");
  app.add_option("--report", options.report_file, "Write the report to a file")
      ->option_text("FILE");
}

void add_record_option(CLI::App& app, std::string& path) {
  app.add_option("-o,--output", path, "Save the record to a file, or into a folder")
      ->option_text("PATH");
}

std::string program_footer(const char* command) {
  return fmt::format(
      "The program follows the options: gpuwhy {} [OPTIONS] -- PROGRAM [ARGUMENT...]\n"
      "Exit status: the program's; 125 if gpuwhy failed, 126 or 127 if the program did not start.",
      command);
}

CLI::App& add_check(CLI::App& gpuwhy, CheckCommand& command) {
  CLI::App& app =
      *gpuwhy.add_subcommand("check", "Measure this machine and diagnose it (the default)");
  runner::CheckOptions& check = command.check;
  add_record_option(app, command.record_path);
  add_output_options(app, command.output);
  app.add_option("--gpu", check.gpus, "Only these GPUs, as CUDA numbers them")
      ->delimiter(',')
      ->check(CLI::Range(0, 1023))
      ->option_text("N,...");
  const auto probes = CLI::IsMember(runner::probe_names());
  app.add_option("--only", check.only, "Only these probes")
      ->delimiter(',')
      ->check(probes)
      ->option_text("PROBE,...");
  app.add_option("--skip", check.skip, "Not these probes")
      ->delimiter(',')
      ->check(probes)
      ->option_text("PROBE,...");
  app.add_option("--soak", check.load_seconds,
                 "Keep each GPU under load this long, to find heat trouble")
      ->check(seconds_up_to(86400))
      ->option_text("SECONDS");
  app.add_option("--timeout", check.timeout_seconds, "Stop a probe that takes longer (default: 20)")
      ->check(seconds_up_to(3600))
      ->option_text("SECONDS");
  app.add_flag("--force", check.force, "Load a GPU even if another process keeps it busy");
  app.add_flag("--managed", check.managed, "Test managed memory too; this can hang a shared GPU");
  app.footer(fmt::format("Probes: {}\nExit status: 0 no fault, 1 a fault, 2 could not do the job.",
                         fmt::join(runner::probe_names(), " ")));
  return app;
}

CLI::App& add_explain(CLI::App& gpuwhy, ExplainCommand& command) {
  CLI::App& app = *gpuwhy.add_subcommand("explain", "Diagnose saved records; needs no GPU");
  app.add_option("FILE", command.files, "Records of one machine; - is standard input")->required();
  add_output_options(app, command.output);
  return app;
}

CLI::App& add_fix(CLI::App& gpuwhy, runner::FixOptions& fix) {
  CLI::App& app =
      *gpuwhy.add_subcommand("fix", "Run an unmodified program with the safe remedies on");
  app.add_flag("--stats", fix.stats,
               "Say at exit which copies were staged, and why others were not");
  CLI::Option* no_staging =
      app.add_flag("--no-staging", fix.no_staging, "Leave all copies to the driver");
  app.add_flag("--always-stage", fix.always_stage, "Stage copies even where that does not pay")
      ->excludes(no_staging);
  app.add_flag("--no-huge-pages", fix.no_huge_pages,
               "Do not ask for huge pages in fresh download buffers");
  CLI::Option* no_numa =
      app.add_flag("--no-numa", fix.no_numa, "Do not prefer the GPU's NUMA node for memory");
  app.add_flag("--bind-cpus", fix.bind_cpus, "Also keep the program on that node's CPUs")
      ->excludes(no_numa);
  app.footer(program_footer("fix"));
  return app;
}

CLI::App& add_trace(CLI::App& gpuwhy, TraceCommand& command) {
  CLI::App& app =
      *gpuwhy.add_subcommand("trace", "Run an unmodified program and say where it loses time");
  add_record_option(app, command.record_path);
  add_output_options(app, command.output);
  app.add_option("--machine", command.machine_path,
                 "Take the limits from this record, and run no probes")
      ->option_text("RECORD");
  app.add_option("--timeline", command.trace.timeline_path,
                 "Also write a trace that Perfetto opens")
      ->option_text("FILE");
  app.add_flag("--fix", command.trace.fix, "Trace with the remedies of gpuwhy fix on");
  app.footer(program_footer("trace") + "\nThe report goes to standard error.");
  return app;
}

/// Takes the program off a command's arguments, so that no parser ever interprets its own.
std::vector<std::string> split_off_program(std::vector<std::string>& arguments,
                                           const CLI::App& command) {
  auto end = arguments.begin() + 1;
  for (; end != arguments.end() && *end != "--" && end->starts_with('-'); ++end) {
    const CLI::Option* option = command.get_option_no_throw(*end);
    const bool value_follows = option != nullptr && option->get_items_expected_max() > 0;
    if (value_follows && end + 1 != arguments.end() && end[1] != "--") ++end;
  }
  std::vector<std::string> program(end != arguments.end() && *end == "--" ? end + 1 : end,
                                   arguments.end());
  arguments.erase(end, arguments.end());
  return program;
}

bool is_about_gpuwhy_itself(const std::string& argument) {
  return argument == "-h" || argument == "--help" || argument == "--version";
}

int run(std::vector<std::string> arguments) {
  if (arguments.size() == 1 && arguments.front() == runner::worker_argument) {
    runner::serve_tasks();
    return 0;
  }
  if (arguments.empty() ||
      (arguments.front().starts_with('-') && !is_about_gpuwhy_itself(arguments.front()))) {
    arguments.insert(arguments.begin(), "check");
  }

  CLI::App app("gpuwhy says why CUDA is slow here, and makes it fast.", "gpuwhy");
  app.set_version_flag("--version", "gpuwhy " GPUWHY_VERSION);
  app.require_subcommand(0, 1);
  CheckCommand check;
  ExplainCommand explain;
  FixCommand fix;
  TraceCommand trace;
  add_check(app, check);
  const CLI::App& trace_app = add_trace(app, trace);
  const CLI::App& fix_app = add_fix(app, fix.fix);
  const CLI::App& explain_app = add_explain(app, explain);
  if (arguments.front() == "fix") fix.program = split_off_program(arguments, fix_app);
  if (arguments.front() == "trace") trace.program = split_off_program(arguments, trace_app);
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(fmt::format("{} (see gpuwhy --help)", error.what()));
  }
  if (trace_app.parsed()) return trace.run();
  if (fix_app.parsed()) return fix.run();
  return explain_app.parsed() ? explain.run() : check.run();
}

}  // namespace
}  // namespace gpuwhy::cli

int main(int argc, char** argv) {
  try {
    return gpuwhy::cli::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    gpuwhy::cli::tell(error.what());
    const std::string_view command = argc > 1 ? argv[1] : "";
    if (command == "fix" || command == "trace") return gpuwhy::cli::failed;
    return gpuwhy::cli::could_not;
  }
}
