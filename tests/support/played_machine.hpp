#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/sandbox.hpp"

namespace gpuwhy::test {

/// A sandbox whose programs see the stand-in driver. Beside the keys of standin/script.hpp, the
/// script may have "topology" (in hwloc's synthetic form), "files" (path to text) and "pci_path"
/// (the first GPU's ports from the root down, as [generation, width, max generation, max width]).
class PlayedMachine : public Sandbox {
 public:
  explicit PlayedMachine(nlohmann::json script);
  explicit PlayedMachine(const char* script = "{}")
      : PlayedMachine(nlohmann::json::parse(script)) {}

  /// The lines that the stand-in has logged.
  [[nodiscard]] std::string log() const { return read("machine.json.log"); }

 private:
  void lay_out_pci_path(const nlohmann::json& ports) const;
};

/// The script of the reported machine with the grid cliff: "432.00" has it, and "441.66" does not.
nlohmann::json driver_machine(const std::string& release);

/// Each finding of a JSON report as "id severity", with " @gpu" where there are several GPUs.
std::vector<std::string> findings_of(const nlohmann::json& report);

}  // namespace gpuwhy::test
