#include <gmock/gmock.h>

#include <functional>
#include <map>

#include "support/scripted_run.hpp"
#include "timeline/trials.hpp"

namespace gpuwhy::test {
namespace {

using testing::IsEmpty;

constexpr double tolerance = 0.02;

/// 12 layers forward, and for training 12 back and an update: 13 ms or 38 ms.
void model_step(ScriptedRun& run, bool trains) {
  run.pinned_upload(1'000'000, 0.2e-3);
  run.kernel("embed", 0.4e-3);
  for (int layer = 0; layer < 12; ++layer) {
    for (const char* name : {"norm", "attend", "mix", "add"}) run.kernel(name, 0.25e-3);
  }
  run.kernel("loss", 0.4e-3);
  if (!trains) return run.kernel("argmax", 1e-6);
  for (int layer = 0; layer < 12; ++layer) {
    for (const char* name : {"mix_backward", "attend_backward", "norm_backward", "add"})
      run.kernel(name, 0.5e-3);
  }
  run.kernel(kernels::torch_adam, 1e-3);
}

record::Loop main_loop(const record::Record& record) {
  const record::Loop* loop = record.program->main_loop();
  return loop != nullptr ? *loop : record::Loop{};
}

TEST(Steps, AreNeitherLayersNorTheStretchesBetweenLogLines) {
  ScriptedRun run;
  for (int i = 0; i < 150; ++i) run.kernel("initialise", 1e-5);
  for (int step = 0; step <= 100; ++step) {
    if (step == 0) run.host(3);
    model_step(run, true);
    if (step % 20 == 0) run.read_value();
  }
  const record::Loop loop = main_loop(run.finish());
  EXPECT_EQ(loop.steps, 100);
  EXPECT_NEAR(loop.mean_step_seconds(), 0.038, 0.038 * tolerance);
  EXPECT_NEAR(loop.start_seconds, 3.04, 0.02);
  EXPECT_NEAR(loop.typical_step.seconds, 0.038, 1e-4);
}

TEST(Steps, AreWholeSequencesThoughOnlyOneKernelFramesTheCells) {
  const record::Loop loop = main_loop(looping(40, [](ScriptedRun& run) {
    for (int cell = 0; cell < 96; ++cell) {
      for (const char* name : {kernels::fast_product, "gru_cell", "tanh"}) run.kernel(name, 1e-5);
    }
    run.kernel("concatenate", 1e-5);
  }));
  EXPECT_EQ(loop.steps, 39);
}

TEST(Steps, AreAllCountedThoughEachShapeHasAProductKernelOfItsOwn) {
  ScriptedRun run;
  for (int shape = 0; shape < 7; ++shape) {
    for (int step = 0; step < 80; ++step) {
      run.kernel("rms_norm", 5e-5);
      run.kernel(("nvjet_tst_" + std::to_string(shape % 2 * shape)).c_str(), 5e-4);
    }
  }
  EXPECT_EQ(main_loop(run.finish()).steps, 559);
}

TEST(Steps, OfASimulationAreNotTheStretchesBetweenItsProgressLines) {
  for (const int every : {10, 30}) {
    ScriptedRun run;
    for (int step = 1; step <= 120; ++step) {
      for (const char* name : {"advect", "diffuse"}) run.kernel(name, 1e-3);
      if (step % every != 0) continue;
      for (const char* name : {"absolute", "reduce_blocks", "reduce_last"}) run.kernel(name, 1e-4);
      run.read_value();
    }
    EXPECT_EQ(main_loop(run.finish()).steps, 119) << every;
  }
}

TEST(Steps, ThatMultiplyAreToldFromLayersByWhatFollowsTheDownload) {
  const auto steps_with = [](const char* beginning) {
    return main_loop(looping(10,
                             [=](ScriptedRun& run) {
                               if (beginning != nullptr) run.kernel(beginning, 1e-4);
                               for (int turn = 0; turn < 50; ++turn) {
                                 for (const char* name : {kernels::fast_product, "scale"})
                                   run.kernel(name, 1e-4);
                               }
                               for (const char* name : {"square", "reduce_blocks", "reduce_last"})
                                 run.kernel(name, 1e-5);
                               run.read_value();
                             }))
        .steps;
  };
  EXPECT_EQ(steps_with(nullptr), 499);
  EXPECT_EQ(steps_with("fill"), 9);
}

TEST(Steps, AreNotTheChecksOfEachParameter) {
  const record::Loop loop = main_loop(looping(30, [](ScriptedRun& run) {
    for (const char* name : {kernels::fast_product, "loss", "loss_backward"})
      run.kernel(name, 1e-4);
    for (int parameter = 0; parameter < 40; ++parameter) {
      for (const char* name : {"is_nan", "any"}) run.kernel(name, 1e-5);
      run.read_value();
    }
    run.kernel(kernels::torch_adam, 1e-4);
  }));
  EXPECT_EQ(loop.steps, 29);
}

TEST(Steps, OfInputsThatAreSortedBySizeAreNoLayers) {
  ScriptedRun run;
  for (int step = 0; step < 60; ++step) {
    const int size = 1 + step / 15;
    for (const char* name : {"project_", "score_"})
      run.kernel((name + std::to_string(size)).c_str(), size * size * 1e-4);
    for (const char* name : {"gelu", "sum", "top_k"}) run.kernel(name, size * size * 1e-4);
  }
  EXPECT_NEAR(static_cast<double>(main_loop(run.finish()).steps), 59, 1);
}

TEST(Steps, AreFoundThoughNumbaCompilesItsKernelAnewForEach) {
  ScriptedRun run;
  for (int step = 1; step <= 20; ++step) {
    run.sampled(0.1, record::Doing::compiling);
    run.kernel(("sweep[abi:v" + std::to_string(step) + "](Array<float, 1>)").c_str(), 1e-3);
    run.read_value();
  }
  EXPECT_THAT(verdicts(run.finish()), testing::ElementsAre("recompiling fault"));
}

TEST(Steps, OfTrainingAndEvaluationAreKeptApart) {
  for (const int evaluations : {10, 40}) {
    ScriptedRun run;
    for (int epoch = 0; epoch < 5; ++epoch) {
      for (int step = 0; step < 30; ++step) model_step(run, true);
      for (int step = 0; step < evaluations; ++step) model_step(run, false);
    }
    std::vector<record::Loop> loops = run.finish().program->loops;
    ASSERT_EQ(loops.size(), 2) << evaluations;
    std::ranges::sort(loops, {}, &record::Loop::mean_step_seconds);
    EXPECT_NEAR(loops[0].mean_step_seconds(), 0.013, 0.013 * 5 * tolerance);
    EXPECT_NEAR(loops[1].mean_step_seconds(), 0.038, 0.038 * tolerance);
    EXPECT_NEAR(static_cast<double>(loops[1].steps), 150, 10);
  }
}

TEST(Steps, OfTwoEquallyLongLoopsAreBothFound) {
  ScriptedRun run;
  for (const bool trains : {true, false}) {
    for (int step = 0; step < 20; ++step) {
      for (const char* name : {"hidden", "relu", "hidden", "relu", "output", "loss"})
        run.kernel(name, 1e-3);
      if (trains) {
        for (const char* name : {"loss_backward", "gradient", "sum", "relu_backward", "gradient",
                                 "sum", "relu_backward", "gradient", "sum", kernels::torch_adam})
          run.kernel(name, 1e-3);
      } else {
        for (const char* name : {"argmax", "equal"}) run.kernel(name, 1e-3);
        run.read_value();
      }
    }
  }
  const record::Record record = run.finish();
  EXPECT_EQ(record.program->loops.size(), 2);
  EXPECT_NEAR(main_loop(record).mean_step_seconds(), 0.016, 0.016 * tolerance);
}

TEST(Steps, AreNotHalvesOfLayersWhenAModelRunsInTwoPrecisions) {
  for (int passes = 10; passes <= 100; passes += 10) {
    ScriptedRun run;
    for (const auto& [type, seconds] : {std::pair("half", 1e-4), std::pair("float", 4e-4)}) {
      const auto product = [&](const char* name) {
        run.kernel((std::string(type) + name).c_str(), seconds);
      };
      for (int pass = 0; pass < passes; ++pass) {
        for (const char* name : {"cast", "patches", "concatenate"}) run.kernel(name, 1e-4);
        for (int layer = 0; layer < 12; ++layer) {
          run.kernel("norm", 1e-4);
          for (int part = 0; part < 3; ++part) product("_square");
          run.kernel("attend", 1e-4);
          product("_square");
          for (const char* name : {"add", "norm"}) run.kernel(name, 1e-4);
          product("_wide");
          run.kernel("gelu", 1e-4);
          product("_narrow");
          run.kernel("add", 1e-4);
        }
        product("_head");
      }
    }
    EXPECT_NEAR(main_loop(run.finish()).mean_step_seconds(), 0.0367, 0.0367 * tolerance) << passes;
  }
}

TEST(Steps, SurviveChangingShapes) {
  ScriptedRun run;
  for (int step = 0; step <= 30; ++step) {
    run.kernel("embed", 1e-3);
    for (int layer = 0; layer < 6; ++layer) {
      run.kernel(("product_" + std::to_string(step * 7 % 11)).c_str(), 1e-3);
      run.kernel("norm", 1e-3);
    }
    run.read_value();
  }
  EXPECT_EQ(main_loop(run.finish()).steps, 30);
}

TEST(Steps, OfAShortRunAreSeldomJoinedByAShapeThatRecursByChance) {
  int right = 0;
  for (unsigned seed = 1; seed <= 50; ++seed) {
    std::minstd_rand random(seed);
    const record::Record record = looping(26, [&](ScriptedRun& run) {
      const std::string shape = std::to_string(random() % 6);
      run.pinned_upload(1'000'000, 1e-4);
      for (int layer = 0; layer < 4; ++layer) {
        for (const char* name : {"square", "wide", "narrow"})
          run.kernel((name + shape).c_str(), 1e-3);
        for (const char* name : {"norm", "attend", "gelu"}) run.kernel(name, 1e-3);
      }
      run.kernel(("head" + shape).c_str(), 1e-3);
      run.read_value();
    });
    if (main_loop(record).steps == 25) ++right;
  }
  // Now and then four stretches agree too well to tell.
  EXPECT_GE(right, 47);
}

TEST(Steps, OfDenoisingAreFoundInAFewImages) {
  for (const int images : {1, 2, 3}) {
    const record::Record record = looping(images, [](ScriptedRun& run) {
      run.kernel("encode", 1e-3);
      run.read_value();
      for (int step = 0; step < 20; ++step) {
        for (const char* name : {"down", "middle", "up", "guide", "schedule"})
          run.kernel(name, 1e-3);
      }
      for (int layer = 0; layer < 10; ++layer)
        run.kernel(("decode" + std::to_string(layer)).c_str(), 3e-3);
      run.read_value();
    });
    EXPECT_NEAR(static_cast<double>(main_loop(record).steps), 20 * images - 1, 1) << images;
  }
}

TEST(Steps, AreWholeThoughAKernelComesTwiceInEach) {
  const record::Loop loop = main_loop(looping(17, [](ScriptedRun& run) {
    run.kernel("fill", 1e-5);
    model_step(run, true);
    run.kernel("fill", 1e-5);
  }));
  EXPECT_NEAR(loop.mean_step_seconds(), 0.038, 0.038 * tolerance);
}

TEST(Steps, OfIdenticalLayersShowInTime) {
  const auto steps_with = [](double pause) {
    return main_loop(looping(200,
                             [=](ScriptedRun& run) {
                               run.host(pause);
                               for (int layer = 0; layer < 8; ++layer) {
                                 for (const char* name : {"product", "gate", "norm"})
                                   run.kernel(name, 2e-6, 20e-6);
                               }
                             }))
        .steps;
  };
  EXPECT_NEAR(static_cast<double>(steps_with(6e-6)), 200, 1);
  EXPECT_NEAR(static_cast<double>(steps_with(0)), 1600, 1);
}

TEST(Steps, OfIdenticalLayersShowOnAHostWhoseSpeedDrifts) {
  ScriptedRun run;
  for (int step = 0; step < 300; ++step) {
    const double pace = step / 40 % 2 == 0 ? 1 : 1.5;
    run.host(3e-6 * pace);
    for (int layer = 0; layer < 8; ++layer) {
      for (const char* name : {"product", "gate", "norm"}) run.kernel(name, 2e-6, 20e-6 * pace);
    }
  }
  EXPECT_NEAR(static_cast<double>(main_loop(run.finish()).steps), 300, 1);
}

TEST(Steps, OfABusyGpuAreNotJoinedByARhythmInItsGaps) {
  ScriptedRun run;
  for (int step = 1; step <= 600; ++step) {
    for (const char* name : {"norm", "fill", "product"}) run.kernel(name, 100e-6);
    if (step % 17 == 0) run.host(17 * 300e-6 - 17 * 9e-6 + 30e-6);
  }
  EXPECT_NEAR(static_cast<double>(main_loop(run.finish()).steps), 600, 2);
}

TEST(Steps, AreNotTheLayersOfTheCommonestShape) {
  ScriptedRun run;
  for (int step = 0; step < 700; ++step) {
    const std::string product = kernels::fast_product + std::to_string(step / 100 / 3);
    for (int layer = 0; layer < 8; ++layer) {
      run.kernel(product.c_str(), 3e-5);
      run.kernel(layer < 7 ? "triton_per_fused_0" : "triton_per_fused_1", 1e-5);
    }
  }
  EXPECT_EQ(main_loop(run.finish()).steps, 699);
}

TEST(Steps, AreTheProgramsOwnRangesEvenWithTheHostFarAhead) {
  const record::Loop loop = main_loop(looping(5, [](ScriptedRun& run) {
    run.range("step", [&] {
      for (int i = 0; i < 4; ++i) run.kernel("same", 0.01);
    });
  }));
  EXPECT_EQ(loop.steps, 5);
  EXPECT_EQ(loop.range, "step");
  EXPECT_NEAR(loop.mean_step_seconds(), 0.04, 1e-4);
}

TEST(Steps, AreNotTheRepeatsOfLoadingAndChecking) {
  ScriptedRun run;
  for (int file = 0; file < 3; ++file) {
    run.host(1);
    for (int tensor = 0; tensor < 40; ++tensor) run.pageable_upload(60'000'000, 0.01);
    for (int tensor = 0; tensor < 40; ++tensor) {
      run.kernel("checksum", 50e-6);
      run.read_value();
    }
  }
  EXPECT_THAT(run.finish().program->loops, IsEmpty());
}

TEST(Steps, AreTheSameThroughASmallWindow) {
  ScriptedRun run;
  for (int step = 0; step <= 300; ++step) {
    model_step(run, true);
    run.wait();
  }
  std::ranges::stable_sort(run.events, {}, &timeline::Event::start);
  timeline::Timeline small(8192);
  for (std::uint32_t name = 1; name < run.timeline.names().count(); ++name)
    small.names().number(run.timeline.names().at(name));
  for (const timeline::Event& event : run.events) small.add(event);
  record::Record record;
  small.report(0, run.now(), record);
  EXPECT_EQ(record.program->loops.size(), 1);
  EXPECT_NEAR(static_cast<double>(main_loop(record).steps), 300, 1);
  EXPECT_NEAR(main_loop(record).mean_step_seconds(), 0.038, 0.038 * tolerance);
}

TEST(Steps, OfOneGraphAreFoundAfterALongerSearchForKernels) {
  ScriptedRun run;
  for (int trial = 0; trial < 600; ++trial) {
    for (const char* name : {"fill", "candidate", "compare"}) run.kernel(name, 100e-6);
    run.wait();
  }
  run.host(1);
  for (int step = 0; step < 150; ++step) {
    run.host(2e-3);
    run.pinned_upload(4'000'000, 100e-6);
    run.graph("jitted", 700e-6, 20e-6);
    run.read_value();
  }
  EXPECT_NEAR(static_cast<double>(main_loop(run.finish()).steps), 150, 2);
}

TEST(Steps, AreNotACompilersTrialRuns) {
  ScriptedRun run;
  for (int trial = 0; trial < 900; ++trial) {
    run.kernel("stream_executor::gpu::RedzoneAllocatorKernelImpl(unsigned char*)", 20e-6);
    run.read_value();
    for (const char* name : {"convert", "pad", "candidate", "transpose"}) run.kernel(name, 1e-3);
    run.wait();
  }
  for (int step = 0; step <= 20; ++step) model_step(run, true);
  const record::Record record = run.finish();
  EXPECT_EQ(record.program->loops.size(), 1);
  EXPECT_EQ(main_loop(record).steps, 20);
}

TEST(Steps, AreNotTheUnlikeLayersOfAPassOrTwo) {
  for (const int passes : {1, 2, 3}) {
    const record::Record record = looping(passes, [](ScriptedRun& run) {
      for (int layer = 0; layer < 16; ++layer) {
        const double seconds = 4e-3 / (1 + layer);
        run.kernel(("convolve_" + std::to_string(layer / 3)).c_str(), seconds);
        for (const char* name : {"bias", "relu"}) run.kernel(name, seconds);
      }
    });
    EXPECT_THAT(record.program->loops, IsEmpty()) << passes;
  }
}

TEST(Steps, AreNotEquallyLongLayersThatEachNeedANewKernel) {
  ScriptedRun run;
  for (int layer = 0; layer < 20; ++layer) {
    run.kernel(("convolve_" + std::to_string(layer / 3)).c_str(), 1e-3);
    for (const char* name : {kernels::torch_norm, "relu"}) run.kernel(name, 1e-3);
  }
  EXPECT_THAT(run.finish().program->loops, IsEmpty());
}

TEST(Steps, OfAShortLoopMayEachNeedANewKernel) {
  int step = 0;
  const record::Record record = looping(20, [&](ScriptedRun& run) {
    run.host(0.03);
    run.kernel(("product_" + std::to_string(step++ * 5 % 8)).c_str(), 1e-3);
    for (const char* name : {"bias", "relu", "sum"}) run.kernel(name, 1e-3);
  });
  EXPECT_EQ(main_loop(record).steps, 19);
}

TEST(Steps, AreNotJoinedByARhythmInTheirKernelsTimes) {
  int step = 0;
  const record::Record record = looping(800, [&](ScriptedRun& run) {
    run.kernel("pivot", 4e-6);
    run.kernel("eliminate", ++step % 16 == 0 ? 220e-6 : 180e-6);
    run.wait();
  });
  EXPECT_NEAR(static_cast<double>(main_loop(record).steps), 800, 2);
}

TEST(Steps, AreNotTheLikeLayersOfOnePass) {
  const auto pass = [](bool waits_before_the_head, double pause = 0) {
    ScriptedRun run;
    run.kernel("embed", 1e-3);
    for (int layer = 0; layer < 12; ++layer) {
      run.host(pause);
      for (const char* name : {kernels::torch_norm, kernels::fast_product, kernels::torch_add})
        run.kernel(name, 1e-3);
    }
    if (waits_before_the_head) run.wait();
    run.kernel(kernels::plain_product, 5e-3);
    return run.finish().program->loops.size();
  };
  EXPECT_EQ(pass(false), 0);
  EXPECT_EQ(pass(true), 1);
  EXPECT_EQ(pass(false, 0.02), 1);
}

constexpr const char* fused_attention = "pytorch_flash::flash_fwd_kernel";

/// A language model's pass, whose layers each do `midway`, and which reads its result.
template <class Midway>
void pass_through(ScriptedRun& run, int layers, Midway midway) {
  for (const char* name : {"embed", "cos", "sin"}) run.kernel(name, 5e-6);
  for (int layer = 0; layer < layers; ++layer) {
    for (const char* name : {kernels::torch_norm, kernels::fast_product, "rotate", fused_attention,
                             kernels::torch_add, "route"})
      run.kernel(name, 20e-6);
    midway();
    run.kernel("residual", 5e-6);
  }
  for (const char* name : {kernels::plain_product, "argmax"}) run.kernel(name, 20e-6);
  run.read_value();
}

TEST(Steps, AreNotLayersThatEachReadOrUpload) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto experts = [](ScriptedRun& run, std::size_t count) {
    for (std::size_t expert = 0; expert < count; ++expert) {
      run.kernel("nonzero", 5e-6);
      run.read_value();
      for (const char* name : {"gather", "gemv", "gate", "gemv", "scatter"})
        run.kernel(name, 30e-6);
    }
  };
  const std::map<std::string, std::function<void(ScriptedRun&)>> kinds{
      {"check", [](ScriptedRun& run) { run.read_value(); }},
      {"offload", [](ScriptedRun& run) { run.pageable_upload(50'000'000, 5e-3); }},
      {"8 experts", [&](ScriptedRun& run) { experts(run, 8); }},
      {"some experts", [&](ScriptedRun& run) { experts(run, 4 + random() % 12); }}};
  for (const auto& [name, midway] : kinds) {
    const auto passes = [&, &each = midway](int count) {
      return looping(count, [&](ScriptedRun& run) { pass_through(run, 24, [&] { each(run); }); });
    };
    EXPECT_NEAR(static_cast<double>(main_loop(passes(40)).steps), 39, 1) << name;
    EXPECT_THAT(passes(1).program->loops, IsEmpty()) << name;
  }
}

TEST(Steps, AreTokensAndNotTheRequestsAroundThem) {
  for (const int layers : {1, 2, 24}) {
    const record::Record record = looping(8, [&](ScriptedRun& run) {
      for (const char* name : {"mask", "cumsum", "prefill_gemm", "fill", "compare"})
        run.kernel(name, 20e-6);
      for (int token = 0; token < (layers == 1 ? 300 : 30); ++token)
        pass_through(run, layers, [] {});
    });
    EXPECT_GT(main_loop(record).steps, 200) << layers;
  }
}

TEST(Steps, OfABenchmarkMayBeOneLayerEach) {
  for (const bool reads : {false, true}) {
    ScriptedRun run;
    for (int step = 0; step <= 50; ++step) {
      for (const char* name : {kernels::fast_product, fused_attention, kernels::torch_add})
        run.kernel(name, 1e-3);
      reads ? run.read_value() : run.wait();
    }
    // Another way to compute it: checked once, or timed too.
    for (int step = 0; step < (reads ? 50 : 1); ++step) {
      for (const char* name : {kernels::plain_product, "softmax", "scale"}) run.kernel(name, 1e-4);
    }
    EXPECT_EQ(main_loop(run.finish()).steps, 50) << reads;
  }
}

TEST(Steps, LeaveOutACopyAfterTheLoop) {
  ScriptedRun run;
  for (int step = 0; step < 50; ++step) {
    run.kernel("relax", 0.02);
    run.wait();
  }
  run.pageable_upload(500'000'000, 0.1);
  run.wait();
  EXPECT_NEAR(main_loop(run.finish()).mean_step_seconds(), 0.02, 1e-4);
}

TEST(Steps, HoldAnInnerLoopOfAnyLength) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const record::Record record = looping(41, [&](ScriptedRun& run) {
    const auto tokens = 20 + random() % 100;
    run.pinned_upload(100'000, 10e-6);
    run.kernel("embed", 5e-6);
    for (const char* kernel : {"cell", "cell_backward"}) {
      for (std::size_t token = 0; token < tokens; ++token) {
        for (const char* name : {"product", kernel}) run.kernel(name, 5e-6);
      }
    }
    for (const char* name : {"embed_backward", kernels::torch_adam}) run.kernel(name, 5e-6);
  });
  EXPECT_EQ(record.program->loops.size(), 1);
  EXPECT_NEAR(static_cast<double>(main_loop(record).steps), 39, 2);
}

TEST(Steps, AreNotFoundWithinTheFirstStep) {
  const record::Record record = looping(12, [](ScriptedRun& run) {
    for (int layer = 0; layer < 40; ++layer) {
      run.kernel(("backward_" + std::to_string(layer / 2)).c_str(), 1e-3);
      for (const char* name : {"scale", "isnan", "any", "clear"}) run.kernel(name, 1e-5);
      run.read_value();
    }
    run.kernel(kernels::torch_adam, 1e-3);
  });
  EXPECT_EQ(record.program->loops.size(), 1);
  EXPECT_EQ(main_loop(record).steps, 11);
}

TEST(Steps, AreNotTritonsTimedCandidates) {
  constexpr const char* clear =
      "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<int>>(int)";
  ScriptedRun run;
  for (int candidate = 0; candidate < 20; ++candidate) {
    run.sampled(0.3, record::Doing::compiling);
    for (const int runs : {5, 100}) {
      for (int i = 0; i < runs; ++i) {
        for (const char* name : {clear, "triton_mm"}) run.kernel(name, 200e-6);
      }
      run.wait();
      run.call("cudaEventElapsedTime", 1e-6);
      for (int warming = 0; warming < runs; ++warming) run.kernel("triton_mm", 200e-6);
    }
  }
  for (int step = 0; step <= 200; ++step) {
    run.sampled(1e-3, record::Doing::framework);
    for (const char* name : {clear, "triton_mm", "triton_poi_gelu"}) run.kernel(name, 1e-3);
  }
  const record::Record record = run.finish();
  EXPECT_EQ(record.program->loops.size(), 1);
  EXPECT_NEAR(static_cast<double>(main_loop(record).steps), 200, 1);
}

TEST(Steps, ThatRunWhileTheHostIsInItsNextSearchAreNoCandidates) {
  ScriptedRun run;
  for (int search = 0; search < 4; ++search) {
    run.sampled(0.01, record::Doing::compiling);
    for (int trial = 0; trial < 20; ++trial) {
      for (const char* name : {"FillFunctor<int>", "rms_norm"}) run.kernel(name, 1e-4);
    }
    run.wait();
    run.call("cudaEventElapsedTime", 1e-6);
    for (int step = 0; step < 50; ++step) {
      for (const char* name : {"project", "rms_norm"}) run.kernel(name, 1e-4);
    }
    run.wait();
  }
  timeline::TimedTrials trials;
  std::ranges::stable_sort(run.events, {}, &timeline::Event::start);
  int kept = 0;
  for (const timeline::Event& event : run.events) {
    if (!trials.includes(event, run.timeline.catalog()) && event.kind == timeline::Kind::kernel)
      ++kept;
  }
  EXPECT_EQ(kept, 4 * 50 * 2);
}

TEST(Steps, ThatTheFrameworkLaunchesLateNowAndThenHoldNoWorkOfTheHost) {
  const auto stalls_with = [](record::Doing doing) {
    ScriptedRun run;
    for (int step = 0; step <= 600; ++step) {
      if (step % 30 == 29) run.sampled(1e-3, doing);
      run.host(100e-6);
      run.kernel("triton_mm", 10e-6);
    }
    return main_loop(run.finish()).stalls;
  };
  EXPECT_EQ(stalls_with(record::Doing::framework).host_work.count, 0);
  EXPECT_EQ(stalls_with(record::Doing::own_code).host_work.count, 20);
}

TEST(Steps, OfThreadsThatLaunchSideBySideAreOnePhase) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  ScriptedRun run;
  std::array<int, 4> places{0, 10, 20, 30};
  std::size_t thread = 0;
  for (int launch = 0; launch < 500 * 40; ++launch) {
    // They take turns at the interpreter lock, and now and then one misses its turn.
    thread += random() % 4 == 0 ? 2U : 1U;
    int& place = places.at(thread % places.size());
    if (place == 0) run.pinned_upload(100'000, 10e-6);
    run.kernel(("layer_" + std::to_string(place)).c_str(), 5e-6);
    place = (place + 1) % 40;
  }
  const record::Record record = run.finish();
  EXPECT_EQ(record.program->loops.size(), 1);
  EXPECT_NEAR(main_loop(record).mean_step_seconds(), 210e-6, 21e-6);
}

}  // namespace
}  // namespace gpuwhy::test
