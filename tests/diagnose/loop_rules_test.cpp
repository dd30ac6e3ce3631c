#include <gmock/gmock.h>

#include "support/scripted_run.hpp"

namespace gpuwhy::test {
namespace {

using record::Doing;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

TEST(LoopRules, AStepFullOfWaitsIsNotToldToUseAGraph) {
  const auto with_waits = [](int waits, const char* calling = "experts.forward") {
    return looping(20, [=](ScriptedRun& run) {
      run.at({.where = "train.py:45", .calling = calling});
      run.range("step", [&] {
        for (int launch = 0; launch < 400; ++launch) {
          run.host(15e-6);
          run.kernel(kernels::torch_add, 2e-6);
          if (launch % (400 / waits) == 0) run.read_value();
        }
      });
    });
  };
  EXPECT_THAT(advice(first(with_waits(1))), HasSubstr("reduce-overhead"));
  EXPECT_THAT(advice(first(with_waits(20))),
              AllOf(HasSubstr("batched"), Not(HasSubstr("reduce-overhead"))));
  EXPECT_THAT(verdicts(with_waits(20, "_tensor.norm")), ElementsAre("over-sync fault"))
      << "on a line that only computes what it reads";
}

TEST(LoopRules, WhatHappensOnAnotherLineOrInTheBackwardPassGetsNoAdviceToBatch) {
  const record::Record record = looping(20, [](ScriptedRun& run) {
    run.range("step", [&] {
      run.at({.where = "train.py:24", .calling = "_tensor.backward"});
      for (int launch = 0; launch < 400; ++launch) run.kernel(kernels::torch_add, 2e-6, 20e-6);
      for (int copy = 0; copy < 100; ++copy) run.pinned_upload(4096, 1e-6, 20e-6);
      run.at({.where = "train.py:26"});
      for (int read = 0; read < 12; ++read) {
        run.kernel(kernels::torch_norm, 2e-6);
        run.read_value();
      }
    });
  });
  EXPECT_THAT(verdicts(record), ElementsAre("launch-bound fault"));
  EXPECT_THAT(advice(first(record)), HasSubstr("reduce-overhead"));
}

TEST(LoopRules, ReadingValuesOneByOneIsWaitingInPyTorchAndCopyingElsewhere) {
  const auto reading_after = [](const char* kernel) {
    return verdicts(looping(30, [=](ScriptedRun& run) {
      run.kernel(kernel, 1e-3);
      for (int value = 0; value < 500; ++value) run.read_value();
    }));
  };
  EXPECT_THAT(reading_after(kernels::torch_norm), ElementsAre("over-sync fault"));
  EXPECT_THAT(reading_after("classify(float*)"), ElementsAre("small-copies fault"));
}

TEST(LoopRules, CompilingAgainWithinTheLoop) {
  ScriptedRun run;
  for (int step = 0; step < 700; ++step) {
    if (step % 100 == 0) run.sampled(1, Doing::compiling);
    run.kernel("triton_poi_fused_mul_0", 1e-3);
    run.wait();
  }
  const record::Record record = run.finish();
  EXPECT_THAT(verdicts(record), ElementsAre("recompiling fault"));
  EXPECT_NEAR(*first(record).seconds_lost, 6, 0.05);
  EXPECT_THAT(advice(first(record)), HasSubstr("dynamic=True"));
}

TEST(LoopRules, ALibrarysSearchButNotAProgramsOwnTimers) {
  const auto timing = [](bool searches) {
    ScriptedRun run;
    for (int step = 0; step < 12; ++step) {
      run.range("step", [&] {
        for (int trial = 0; trial < 20; ++trial) {
          const int variant = searches ? (step * step + trial * trial) % 17 : trial;
          if (searches && trial == 3) {
            run.sampled(0.03, Doing::framework);
            run.within_driver(timeline::Kind::jit, 0.5e-3);
          }
          run.kernel(("cudnn_fprop_tf32_" + std::to_string(variant)).c_str(), 1e-3);
          run.wait("cudaEventSynchronize");
          run.call("cudaEventElapsedTime", 1e-6);
        }
        run.kernel(kernels::torch_norm, 1e-3);
      });
    }
    return run.finish();
  };
  EXPECT_THAT(verdicts(timing(true)), ElementsAre("autotuning fault"));
  EXPECT_THAT(advice(first(timing(true))), HasSubstr("cudnn.benchmark = False"));
  EXPECT_THAT(verdicts(timing(false)), IsEmpty());
}

TEST(LoopRules, LaunchesThatComeLateAfterAFreeAreTheFreesLoss) {
  const record::Record record = looping(50, [](ScriptedRun& run) {
    run.call("cudaMalloc", 100e-6);
    for (int launch = 0; launch < 40; ++launch) {
      run.host(40e-6);
      run.kernel(kernels::torch_norm, 3e-6);
    }
    run.kernel(kernels::torch_adam, 3e-3);
    run.wait("cudaFree", 100e-6);
  });
  EXPECT_THAT(verdicts(record), ElementsAre("alloc-churn fault"));
  EXPECT_NEAR(*first(record).seconds_lost, 49 * 1.8e-3, 0.005);
}

TEST(LoopRules, AGapAfterTheLaunchIsNotTheHosts) {
  EXPECT_THAT(verdicts(looping(20,
                               [](ScriptedRun& run) {
                                 run.graph("first", 0.01, 50e-6);
                                 timeline::Event second = run.events.back();
                                 second.start += 40'000'000;
                                 second.end += 40'000'000;
                                 run.add(second);
                                 run.call("cudaStreamSynchronize", 0.05);
                               })),
              IsEmpty());
}

TEST(LoopRules, AGpuClockThatIsAheadHidesNoLaunchGaps) {
  ScriptedRun run;
  for (int i = 0; i < 2000; ++i) run.kernel("small", 5e-6, 30e-6);
  for (timeline::Event& event : run.events) {
    event.start += event.is_gpu_work() ? 400'000 : 0;
    event.end += event.is_gpu_work() ? 400'000 : 0;
  }
  EXPECT_THAT(verdicts(run.finish()), ElementsAre("launch-bound fault"));
}

TEST(LoopRules, AWaitCostsTheLeadThatLaterLaunchesNeeded) {
  const record::Record record = looping(30, [](ScriptedRun& run) {
    run.kernel("long", 0.01);
    run.at({.where = "log.py:3"});
    run.read_value();
    run.at({.where = "model.py:8"});
    for (int i = 0; i < 100; ++i) run.kernel("short", 5e-6, 50e-6);
    run.kernel(kernels::torch_adam, 5e-6, 50e-6);
  });
  EXPECT_THAT(verdicts(record), ElementsAre("over-sync fault"));
  EXPECT_EQ(first(record).sites.at(0).where, "log.py:3");
}

TEST(LoopRules, LaunchesAreAdvisedOnInTheProgramsOwnTerms) {
  const auto advised = [](const char* kernel, bool graphs = false) {
    return advice(first(looping(100, [=](ScriptedRun& run) {
      run.range("step", [&] {
        for (int i = 0; i < 20; ++i) run.kernel(kernel, 3e-6, 30e-6);
        for (int i = 0; graphs && i < 30; ++i) run.graph(kernel, 3e-6, 1e-6);
      });
    })));
  };
  EXPECT_THAT(advised(kernels::torch_add), HasSubstr("torch.compile"));
  EXPECT_THAT(advised("wrapped_multiply"), HasSubstr("jax.jit"));
  EXPECT_THAT(advised("cupy_add__float32_float32_float32"), HasSubstr("cupy.fuse"));
  EXPECT_THAT(advised("relax(float*)"), AllOf(HasSubstr("CUDA graph"), Not(HasSubstr("torch"))));
  EXPECT_THAT(advised(kernels::torch_add, true),
              AllOf(Not(HasSubstr("graph")), Not(HasSubstr("compile"))));
}

TEST(LoopRules, ALibrarysRoutineIsNotToBeFused) {
  const auto advised = [](const char* package) {
    return advice(first(looping(400, [=](ScriptedRun& run) {
      run.at({.where = "solve.py:9", .package = package});
      run.kernel("cupy_add__float32_float32_float32", 5e-6, 60e-6);
    })));
  };
  EXPECT_THAT(advised("cupy"), HasSubstr("cupy.fuse"));
  EXPECT_THAT(advised("cupyx"), AllOf(HasSubstr("larger arrays"), Not(HasSubstr("cupy.fuse"))));
}

TEST(LoopRules, PinnedCopiesThatNothingOverlaps) {
  record::Record record = looping(21, [](ScriptedRun& run) {
    run.pinned_upload(250'000'000, 0.01);
    run.kernel("step", 0.006);
  });
  EXPECT_THAT(verdicts(record), ElementsAre("copy-bound fault"));
  EXPECT_NEAR(*first(record).seconds_lost, 20 * 0.006, 1e-3);

  record.program->loops.at(0).copies.at(0).memory = record::Memory::staged;
  EXPECT_THAT(first(record).summary, Not(HasSubstr("pinned")));
  EXPECT_THAT(first(record).fix, HasSubstr("pin the buffers"));
}

TEST(LoopRules, FixIsAdvisedOnlyForCopiesThatItStages) {
  const auto commands = [](std::uint64_t bytes, const char* call) {
    record::Record record = looping(200, [=](ScriptedRun& run) {
      run.pageable_upload(bytes, static_cast<double>(bytes) / 5e9);
      run.kernel("step", 20e-6);
    });
    for (record::CallUse& use : record.program->loops.at(0).calls)
      use.name = use.name == "cudaMemcpy" ? call : use.name;
    return first(record).commands;
  };
  EXPECT_THAT(commands(8'000'000, "cudaMemcpy"), ElementsAre(StartsWith("gpuwhy fix")));
  EXPECT_THAT(commands(500'000, "cudaMemcpy"), IsEmpty());
  EXPECT_THAT(commands(8'000'000, "cudaMemcpy2D"), IsEmpty());
}

TEST(LoopRules, AGrowingPoolIsNoChurn) {
  EXPECT_THAT(
      verdicts(looping(100,
                       [](ScriptedRun& run) {
                         for (const char* call : {"cuMemCreate", "cuMemMap", "cuMemRelease"})
                           run.call(call, 50e-6);
                         run.kernel("step", 100e-6);
                       })),
      Not(Contains(StartsWith("alloc-churn"))));
}

TEST(LoopRules, ProcessesTakeTurnsUnlessUnderMps) {
  record::Record record = looping(20, [](ScriptedRun& run) { run.kernel("step", 0.01); });
  record.program->overlap_between_processes_seconds = 0.15;
  EXPECT_THAT(verdicts(record), ElementsAre("gpu-shared advice"));
  record.program->mps = true;
  EXPECT_THAT(verdicts(record), IsEmpty());
}

TEST(LoopRules, ChangingShapesAreNotToldToUseAGraph) {
  const auto launch_bound = [](int shapes) {
    return looping(20, [=, step = 0](ScriptedRun& run) mutable {
      const std::string product = kernels::fast_product + std::to_string(step++ % shapes);
      for (const char* name : {"embed", "position", "mask"}) run.kernel(name, 5e-6, 60e-6);
      for (int layer = 0; layer < 20; ++layer) {
        run.kernel(layer == 10 ? product.c_str() : kernels::torch_norm, 5e-6, 60e-6);
        run.kernel(kernels::torch_add, 5e-6, 60e-6);
      }
      run.read_value();
    });
  };
  EXPECT_THAT(advice(first(launch_bound(1))), HasSubstr("reduce-overhead"));
  EXPECT_THAT(advice(first(launch_bound(7))), AllOf(HasSubstr("Pad"), Not(HasSubstr("graph"))));
}

TEST(LoopRules, AnOuterLoopsKernelsAreNoSignOfChangingShapes) {
  const record::Record record = looping(10, [](ScriptedRun& run) {
    for (const char* size : {"a", "b", "c"})
      run.kernel((std::string(kernels::fast_product) + size).c_str(), 5e-6);
    for (int item = 0; item < 60; ++item) {
      run.range("step", [&] {
        for (int i = 0; i < 8; ++i) run.kernel(kernels::torch_add, 5e-6, 60e-6);
        run.read_value();
      });
    }
  });
  EXPECT_THAT(advice(first(record)), HasSubstr("graph"));
}

TEST(LoopRules, AttentionThatIsCompiledForEachLengthIsNamed) {
  const auto generating = [](Doing doing) {
    return looping(20, [=](ScriptedRun& run) {
      run.kernel(kernels::torch_norm, 1e-3);
      run.sampled(0.03, doing);
      run.within_driver(timeline::Kind::jit, 0.5e-3);
      run.kernel("cudnn_generated_fort_native_sdpa_sm80_flash_fprop", 1e-3);
      run.read_value();
    });
  };
  EXPECT_THAT(verdicts(generating(Doing::framework)), ElementsAre("recompiling fault"));
  EXPECT_THAT(advice(first(generating(Doing::framework))), HasSubstr("enable_cudnn_sdp(False)"));
  EXPECT_THAT(verdicts(generating(Doing::own_code)), ElementsAre("host-bound fault"));
}

TEST(LoopRules, AnomalyDetectionIsToBeTurnedOffAndNotPutInAGraph) {
  const record::Record record = looping(20, [](ScriptedRun& run) {
    for (int layer = 0; layer < 20; ++layer) {
      run.sampled(1e-3, Doing::anomaly_detection);
      run.kernel(kernels::torch_norm, 5e-6);
    }
    run.kernel(kernels::torch_adam, 5e-6);
  });
  EXPECT_THAT(advice(first(record)), AllOf(HasSubstr("detect_anomaly"), Not(HasSubstr("graph"))));
}

TEST(LoopRules, AWaitOnAThreadWithoutLinesGetsTheSampledOneAndNotAnotherWaits) {
  ScriptedRun run;
  for (int step = 0; step < 20; ++step) {
    if (step == 1) run.wait();
    const std::size_t before = run.events.size();
    for (int layer = 0; layer < 20; ++layer) {
      run.kernel(kernels::torch_norm, 100e-6);
      if (step == 3 && layer == 0) {
        run.sampled(1e-3, Doing::framework, "train.py:87");
        run.events.back().start = run.events.back().end = run.now() + 1000;
      }
      run.wait("cudaStreamSynchronize", 60e-6);
    }
    run.kernel(kernels::torch_adam, 100e-6);
    for (timeline::Event& event : std::span(run.events).subspan(before)) {
      if (!event.is_call()) continue;
      event.site = 0;
      event.lane = 2;
    }
  }
  const diagnose::Finding finding = first(run.finish());
  EXPECT_EQ(finding.id, "over-sync");
  EXPECT_EQ(finding.sites.at(0).where, "train.py:87");
}

TEST(LoopRules, OnlyLargeArraysForCuPyAreSentToFix) {
  const auto uploading = [](std::uint64_t bytes) {
    return advice(first(looping(21, [=](ScriptedRun& run) {
      run.sampled(0.005, Doing::uploading);
      run.pinned_upload(bytes, 1e-4);
      run.kernel("cupy_add__float32", 1e-4);
      run.wait();
    })));
  };
  EXPECT_THAT(uploading(16'000'000), AllOf(HasSubstr("empty_pinned"), HasSubstr("gpuwhy fix")));
  EXPECT_THAT(uploading(1'000'000), Not(HasSubstr("gpuwhy fix")));
}

TEST(LoopRules, OffloadedWeightsAreNotBatchesToPin) {
  const record::Record record = looping(21, [](ScriptedRun& run) {
    run.at({.where = "chat.py:9", .calling = "modeling.set_module_tensor_to_device"});
    run.pageable_upload(32'000'000, 4e-3);
    run.kernel(kernels::torch_norm, 1e-4);
  });
  EXPECT_THAT(advice(first(record)), AllOf(HasSubstr("quantise"), Not(HasSubstr("batches"))));
}

TEST(LoopRules, ASmallLossInALongRunWithoutALoopIsLeftOut) {
  const auto with_kernel_of = [](double seconds) {
    ScriptedRun run;
    run.host(6);
    run.pageable_upload(200'000'000, 0.03);
    run.kernel("solve", seconds);
    return verdicts(run.finish());
  };
  EXPECT_THAT(with_kernel_of(0.4), Not(Contains(StartsWith("pageable-copies"))));
  EXPECT_THAT(with_kernel_of(0.01), Contains(StartsWith("pageable-copies")));
}

TEST(LoopRules, WaitsThatReadNothingGetNoAdviceOnReading) {
  const auto advice_with = [](auto wait) {
    return advice(first(looping(40, [&](ScriptedRun& run) {
      run.kernel(kernels::torch_norm, 1e-3);
      wait(run);
      run.host(0.5e-3);
    })));
  };
  EXPECT_THAT(advice_with([](ScriptedRun& run) { run.read_value(); }), HasSubstr(".item()"));
  EXPECT_THAT(advice_with([](ScriptedRun& run) { run.wait(); }), HasSubstr("only synchronize"));
  EXPECT_THAT(advice_with([](ScriptedRun& run) {
                run.pinned_upload(8, 1e-6);
                run.wait("cudaStreamSynchronize");
              }),
              HasSubstr("Each upload waits"));
}

TEST(LoopRules, AServersUserGetsItsOwnSettingForGraphs) {
  const record::Record record = looping(500, [](ScriptedRun& run) {
    for (const char* name : {kernels::torch_add, "void vllm::rms_norm_kernel<c10::BFloat16>(int)"})
      run.kernel(name, 2e-6, 20e-6);
  });
  EXPECT_THAT(advice(first(record)),
              AllOf(HasSubstr("enforce_eager"), Not(HasSubstr("torch.compile"))));
}

TEST(LoopRules, LaunchesFromBeforeKernelsWereRecordedHideNoGaps) {
  ScriptedRun run;
  for (int i = 0; i < 100; ++i) run.call("cudaLaunchKernel", 5e-6);
  for (int i = 0; i < 1000; ++i) run.kernel("tiny", 2e-6, 20e-6);
  EXPECT_THAT(verdicts(run.finish()), Contains("launch-bound fault"));

  ScriptedRun mostly_lost;
  for (int i = 0; i < 100; ++i) mostly_lost.call("cudaLaunchKernel", 5e-6);
  mostly_lost.kernel("tiny", 2e-6);
  EXPECT_TRUE(mostly_lost.finish().program->lacks_kernels());
}

}  // namespace
}  // namespace gpuwhy::test
