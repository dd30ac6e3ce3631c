#include <algorithm>

#include <fmt/format.h>

#include "diagnose/limits.hpp"
#include "diagnose/machine/rules.hpp"
#include "diagnose/readings.hpp"
#include "diagnose/system_advice.hpp"
#include "diagnose/words.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose {
namespace {

using record::ClockReading;
using enum record::ClockReason;
using enum Severity;

// Shares of the highest clock. Boost steps alone move it by a few percent, so above the first a
// flag costs nothing. Few cards hold their highest boost, but with nothing in the way they stay
// above the second, and base clocks lie above the third. A power cap takes a card with a small
// budget, such as a T4, down to a third, and none to the last.
constexpr double slowed_share = 0.9, low_share = 0.7, stuck_share = 0.55, capped_share = 0.35,
                 crawling_share = 0.2;
constexpr double small_budget_watts = 75;
// A cap that works as designed holds the draw within a few percent of the limit.
constexpr double early_cap_clock_share = 0.8, early_cap_power_share = 0.65;
constexpr double lowered_limit_share = 0.95;
// A desktop card's limit can be raised by a third at most. A laptop's base limit is further off.
constexpr double base_limit_share = 0.7;
// No GPU slows down for its core's heat below the first. Most do by the second, and all by the
// last.
constexpr double cool_celsius = 70, hot_celsius = 87, scorching_celsius = 95;
// Laptops aim for 87 °C, and quiet profiles for as little as 75.
constexpr double lowered_target_celsius = 80;

class Clocks {
 public:
  Clocks(const Record& record, const Gpu& gpu)
      : record_(record), gpu_(gpu), clocks_(gpu.clocks), all_(gpu) {}

  [[nodiscard]] Verdict protection() const {
    if (const Readings braked = all_.even_idle_with(power_brake))
      return say(
          fault, "power-brake", braked,
          "The machine is applying the power brake, which cuts the GPU's clocks by half or more.",
          "Check the power supplies, the GPU's power cables and the BMC's log. Then confirm:");
    if (const Readings hot = all_.even_idle_with(hardware_thermal)) return heat(hot, true);
    if (const Readings hot = all_.with(software_thermal)) {
      const Readings slow = hot.loaded_below(slowed_share);
      if (slow || !(hot.clock_share() >= slowed_share))
        return heat(slow ? slow : hot, static_cast<bool>(slow));
    }
    if (const Readings slowed = all_.with(hardware_slowdown))
      return say(fault, "protection", slowed,
                 "A hardware protection cuts the GPU's clocks, for heat or for too much current.",
                 "Check the power supply and the cooling. The temperature decides which:");
    return std::nullopt;
  }

  /// Other tools' output often has temperatures and no flags.
  [[nodiscard]] Verdict temperature() const {
    const auto from = [&](double celsius) {
      return all_.where([&](const ClockReading& reading) {
        return !reading.reasons && reading.celsius >= celsius;
      });
    };
    if (const Readings slow =
            from(std::min(hot_celsius, clocks_.max_operating_celsius.value_or(hot_celsius)))
                .loaded_below(low_share))
      return heat(slow, true);
    const Readings hot = from(scorching_celsius) ? from(scorching_celsius) : from(hot_celsius);
    if (!hot || hot.clock_share() >= low_share) return std::nullopt;
    return heat(hot, false);
  }

  [[nodiscard]] Verdict crawl() const {
    const Readings capped = all_.with(power_cap);
    const bool small_budget = laptop() || !(clocks_.limit_watts > small_budget_watts) || lowered();
    const Readings slow = capped.loaded_below(small_budget ? crawling_share : capped_share);
    if (!slow || (record_.host.on_battery == true && !is_external(gpu_))) return std::nullopt;
    if (clocks_.limit_watts && slow.typical(&ClockReading::watts) > 2 * *clocks_.limit_watts)
      return say(fault, "false-power", slow,
                 "The GPU's power reading is impossibly high, and the power cap therefore holds "
                 "its clock at the bottom.",
                 "A higher limit cures nothing. Power the machine off and on, and try another "
                 "driver release; if the reading stays, the sensor is broken:");
    Finding finding = say(
        fault, "crawl", slow,
        fmt::format("A power cap holds the GPU at {}, far lower than a cap should.",
                    slow.clock_text()),
        "Check the power supply and the cables, then power the machine off and on. If the draw "
        "shown here is above the limit or does not move, the reading is false; try another driver "
        "release:");
    if (lowered())
      finding.evidence.push_back(fmt::format("The limit is {:.0f} W, and the default {:.0f} W.",
                                             *clocks_.limit_watts, *clocks_.default_limit_watts));
    if (lowered() && !laptop() && !set_from_outside()) {
      finding.fix = "Restore the limit; if the clock stays low, check the power supply:";
      finding.commands = {restore_limit()};
    }
    return finding;
  }

  [[nodiscard]] Verdict power_profile() const {
    const Readings capped = all_.with(power_cap);
    const bool at_base_limit = clocks_.limit_watts && clocks_.max_limit_watts &&
                               *clocks_.limit_watts <= base_limit_share * *clocks_.max_limit_watts;
    // Pasted text may not say that it is from a laptop.
    if (!laptop() && (record_.host.laptop || !capped || !at_base_limit || lowered()))
      return std::nullopt;
    const Readings held = capped ? capped : unexplained().loaded_below(stuck_share);
    const bool may_lack_boost =
        system_of(record_) == record::System::linux_native && record_.host.dynamic_boost != true &&
        (at_base_limit || (capped && !(capped.clock_share() >= slowed_share)));
    const bool battery = record_.host.on_battery == true;
    const bool is_held = capped ? battery || at_base_limit || capped.loaded_below(capped_share)
                                : static_cast<bool>(held);
    if (!lowered() && !may_lack_boost && !is_held) return std::nullopt;
    Finding finding =
        say(advice, "laptop", held ? held : all_,
            battery ? "The laptop runs on its battery, which holds the GPU back."
            : held && !capped && !lowered()
                ? "The laptop's power profile, or a locked clock, holds the GPU back."
            : held || lowered() ? "The laptop's power budget holds the GPU back."
                                : "The laptop's GPU is at its base power limit, which holds it "
                                  "back if it stays so under load.",
            record_.host.on_battery == false ? "Choose the performance profile"
                                             : "Plug in and choose the performance profile");
    if (at_base_limit)
      finding.evidence.push_back(fmt::format("Its limit is {:.0f} W of a possible {:.0f} W.",
                                             *clocks_.limit_watts, *clocks_.max_limit_watts));
    if (may_lack_boost && !predates_dynamic_boost()) {
      finding.fix += ", and run nvidia-powerd, whose Dynamic Boost raises the limit";
      finding.commands.insert(finding.commands.begin(),
                              "sudo systemctl enable --now nvidia-powerd");
    }
    if (held && !capped && !battery) {
      finding.fix += ". Clear any locked clock";
      finding.commands.insert(finding.commands.end() - 1, "sudo " + smi_command(gpu_, "-rgc"));
    }
    finding.fix += ". Then confirm under load:";
    return finding;
  }

  [[nodiscard]] Verdict low_clock() const {
    const Readings asleep = all_.where(
        [](const ClockReading& reading) {
          return reading.performance_state >= 8 &&
                 (reading.seconds || reading.utilization_percent >= 90);
        },
        0.5);
    if (asleep && !(asleep.clock_share() >= stuck_share))
      return say(
          laptop() || gpu_.activity.display == true || !asleep.clock_share() ? advice : fault,
          "asleep", asleep, "The GPU is busy, and stays in its power-saving state.",
          "Check its power cables and the machine's power profile; if it stays so, reboot or try "
          "another driver release. Then confirm under load:");
    const Readings stuck = unexplained().loaded_below(stuck_share);
    if (const Readings low = stuck ? stuck : unexplained().loaded_below(low_share);
        low && !laptop()) {
      Finding finding =
          say(stuck ? fault : advice, "stuck", low,
              fmt::format("The GPU stays at {} under load, and the driver gives no reason.",
                          low.clock_text()),
              "Clear any locked clock; if it stays low, power the machine off and on:");
      finding.commands = {"sudo " + smi_command(gpu_, "-rgc")};
      return finding;
    }
    if (const Readings low = unexplained();
        gpu_.mig == true && low.clock_share().value_or(1) < stuck_share)
      return say(
          advice, "stuck-or-resting", low,
          fmt::format(
              "The GPU stays at {}, and the driver gives no reason. MIG hides whether it has work.",
              low.clock_text()),
          "If it has, clear any locked clock. Then confirm:");
    if (const Readings low =
            all_.where([](const ClockReading& reading) { return !reading.reasons; })
                .loaded_below(capped_share))
      return say(low.clock_share() < crawling_share && !laptop() ? fault : advice, "reasons-unread",
                 low, fmt::format("The GPU runs at {} under load.", low.clock_text()),
                 "The driver's reasons were not read. Under load, this shows them:");
    return std::nullopt;
  }

  [[nodiscard]] Verdict other_reason() const {
    for (const auto& [flag, name] :
         {std::pair(board_limit, "a limit of the board"),
          std::pair(reliability, "its reliability limit on voltage"),
          std::pair(display_clocks, "a display's clock setting"),
          std::pair(unknown, "a reason that it does not name, or that gpuwhy does not know")}) {
      const Readings flagged = all_.with(flag);
      const Readings slow = flag == unknown && !flagged.clock_share()
                                ? flagged
                                : flagged.loaded_below(flag == unknown ? slowed_share : low_share);
      if (slow)
        return say(slow.clock_share().value_or(1) < capped_share && !laptop() ? fault : advice,
                   word(flag), slow,
                   fmt::format("The driver holds the GPU's clock down for {}.", name),
                   "Check the power cables, the cooling and the firmware's power settings. Under "
                   "load, this shows the driver's reasons:");
    }
    return std::nullopt;
  }

  [[nodiscard]] Verdict setting() const {
    if (set_from_outside())
      return say(
          advice, "outside-limit", all_,
          fmt::format(
              "The machine caps the GPU at {:.0f} W, below the {:.0f} W that its driver is set to.",
              *clocks_.limit_watts, *clocks_.requested_limit_watts),
          "nvidia-smi cannot lift this. Look at the power capping and the supplies' redundancy in "
          "the BMC or the firmware. Then confirm:");
    if (lowered()) {
      Finding finding = say(advice, "power-limit", all_,
                            fmt::format("The power limit is lowered to {:.0f} W from the default "
                                        "{:.0f} W, which slows heavy kernels.",
                                        *clocks_.limit_watts, *clocks_.default_limit_watts),
                            "If the supply and cooling allow, restore it:");
      finding.commands = {restore_limit()};
      return finding;
    }
    const Readings set = all_.where([](const ClockReading& reading) {
                               return reading.has(application_clocks) || reading.has(sync_boost);
                             })
                             .loaded_below(slowed_share);
    if (!set) return std::nullopt;
    Finding finding =
        say(advice, "setting", set, fmt::format("A setting holds the GPU at {}.", set.clock_text()),
            "If that is not wanted, reset the locked and application clocks. Where the default is "
            "this low, as on older Teslas, give -ac the highest pair that the last command lists:");
    finding.commands = {"sudo " + smi_command(gpu_, "-rgc"), "sudo " + smi_command(gpu_, "-rac"),
                        smi_command(gpu_, "-q -d SUPPORTED_CLOCKS")};
    return finding;
  }

  [[nodiscard]] Verdict full_power() const {
    const Readings capped = all_.with(power_cap);
    if (!capped) return std::nullopt;
    if (const Readings slow = capped.loaded_below(stuck_share);
        slow && !laptop() && clocks_.limit_watts > small_budget_watts)
      return say(advice, "deep-cap", slow,
                 fmt::format("The power cap takes the GPU down to {}.", slow.clock_text()),
                 "The heaviest kernels can do that to a healthy card. If the draw shown here under "
                 "load is well below the limit, suspect the power supply:");
    // NVML averages power over a second, so it reads low early in a load, and in one with pauses.
    const Readings steady =
        capped.loaded_below(early_cap_clock_share)
            .where(
                [](const ClockReading& reading) {
                  return reading.seconds ? reading.seconds >= 2 : reading.utilization_percent >= 98;
                },
                0.5);
    if (const auto watts = steady.typical(&ClockReading::watts);
        watts && !laptop() && may_have_had_steady_load() &&
        *watts < early_cap_power_share * clocks_.limit_watts.value_or(0))
      return say(advice, "early-cap", steady,
                 "A power cap slows the GPU, though it draws far less than its limit.",
                 "Look at the power supplies, the GPU's cables and any power capping in the BMC. "
                 "Then confirm under load:");
    Finding finding =
        say(normal, "power-cap", capped,
            "Under load the GPU reaches its power limit, as it is designed to.", "None.");
    finding.commands.clear();
    return finding;
  }

 private:
  [[nodiscard]] Finding say(Severity severity, const char* cause, const Readings& readings,
                            std::string summary, const char* fix) const {
    return {.severity = severity,
            .cause = cause,
            .summary = std::move(summary),
            .evidence = {readings.evidence()},
            .fix = fix,
            .commands = {smi_command(gpu_, "-q -d PERFORMANCE,CLOCK,TEMPERATURE,POWER")}};
  }

  [[nodiscard]] Finding heat(const Readings& readings, bool is_slowed) const {
    const auto celsius = readings.typical(&ClockReading::celsius);
    const bool hot_memory = readings.typical(&ClockReading::memory_celsius) >= hot_celsius;
    if (celsius && celsius < cool_celsius && !hot_memory) {
      return say(
          is_slowed && !laptop() ? fault : advice, "cool", readings,
          fmt::format("The driver slows the GPU for heat, though its core is at only {:.0f} °C.",
                      *celsius),
          laptop()
              ? "A laptop's firmware raises this flag on battery, with a weak charger or in a "
                "quiet profile; change those first. Then confirm:"
              : "Either another part is hot, such as the memory under worn pads, or a sensor or "
                "the power supply is at fault. Check the airflow, then compare its temperatures:");
    }
    if (laptop() && celsius && celsius < lowered_target_celsius && !hot_memory &&
        !all_.even_idle_with(hardware_thermal))
      return say(
          advice, "target", readings,
          fmt::format("The laptop lowers its GPU's clocks to keep it at {:.0f} °C.", *celsius),
          "Most allow 87 °C. Choose the performance profile, or raise the temperature target "
          "in the maker's tool, and keep the vents free. Then confirm under load:");
    const bool certain = is_slowed || celsius >= scorching_celsius;
    return say(certain ? fault : advice, "heat", readings,
               certain ? "The GPU is too hot and lowers its clocks."
                       : "The GPU is hot enough to lower its clocks; by how much is not shown.",
               "Check fans, dust, airflow and the room's temperature. Then watch it under load:");
  }

  /// A trace's readings do not say how long the load had lasted, but its loops do.
  [[nodiscard]] bool may_have_had_steady_load() const {
    constexpr double least_seconds = 3, least_busy = 0.9;
    return !record_.program ||
           std::ranges::any_of(record_.program->loops, [&](const record::Loop& loop) {
             return loop.gpu == gpu_.index &&
                    loop.budget.kernels >=
                        std::max(least_seconds, least_busy * loop.budget.total());
           });
  }
  [[nodiscard]] Readings unexplained() const {
    return all_.where([](const ClockReading& reading) {
      return reading.reasons &&
             std::ranges::all_of(*reading.reasons, [](auto flag) { return flag == idle; });
    });
  }
  /// nvidia-powerd needs Ampere, from which on NVIDIA has also put "Laptop" in the names.
  [[nodiscard]] bool predates_dynamic_boost() const {
    constexpr int ampere = 8;
    return gpu_.generation() > 0 && gpu_.generation() < ampere &&
           !text::has(gpu_.model(), "Laptop") && !limit_is_below(clocks_.max_limit_watts);
  }
  [[nodiscard]] bool laptop() const { return is_laptop(record_, gpu_) && !is_external(gpu_); }
  [[nodiscard]] bool limit_is_below(std::optional<double> watts) const {
    return clocks_.limit_watts && watts && *clocks_.limit_watts < lowered_limit_share * *watts;
  }
  [[nodiscard]] bool lowered() const { return limit_is_below(clocks_.default_limit_watts); }
  [[nodiscard]] bool set_from_outside() const {
    return lowered() && limit_is_below(clocks_.requested_limit_watts);
  }
  [[nodiscard]] std::string restore_limit() const {
    return "sudo " + smi_command(gpu_, fmt::format("-pl {:.0f}", *clocks_.default_limit_watts));
  }

  const Record& record_;
  const Gpu& gpu_;
  const record::Clocks& clocks_;
  Readings all_;
};

Verdict judge(const Record& record, const Gpu& gpu) {
  const Clocks clocks(record, gpu);
  Verdict worst;
  for (const auto aspect :
       {&Clocks::protection, &Clocks::temperature, &Clocks::crawl, &Clocks::power_profile,
        &Clocks::low_clock, &Clocks::other_reason, &Clocks::setting, &Clocks::full_power}) {
    Verdict verdict = (clocks.*aspect)();
    if (verdict && (!worst || verdict->severity < worst->severity)) worst = std::move(verdict);
  }
  return worst;
}

}  // namespace

const MachineRule throttled{.id = "throttled", .of_gpu = judge};

}  // namespace gpuwhy::diagnose
