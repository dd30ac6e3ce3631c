#include <gmock/gmock.h>

#include "support/scripted_run.hpp"

namespace gpuwhy::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// 21 steps in which each of the kernels runs for 10 ms.
record::Record running(std::initializer_list<const char*> names, std::uint64_t blocks = 4096) {
  return looping(21, [&](ScriptedRun& run) {
    for (const char* name : names) run.kernel(name, 0.01, 3e-6, blocks);
  });
}

TEST(KernelRules, SinglePrecisionProductsOnAGpuWithTensorCores) {
  record::Record record = running({kernels::plain_product, kernels::torch_norm});
  EXPECT_THAT(verdicts(record), ElementsAre("tensor-cores-unused fault"));
  EXPECT_NEAR(*first(record).seconds_lost, 0.2 * 7 / 8, 1e-3);
  EXPECT_THAT(first(record).fix, HasSubstr("results change"));
  EXPECT_THAT(first(record).code, Contains(HasSubstr("set_float32_matmul_precision")));

  record.gpus[0].compute_capability = "8.6";
  EXPECT_THAT(first(record).code.at(0), HasSubstr("bfloat16")) << "TF32 gains little there";
  record.gpus[0].compute_capability = "7.5";
  EXPECT_THAT(first(record).code, ElementsAre(HasSubstr("torch.float16")));
  record.gpus[0].compute_capability = "6.1";
  EXPECT_THAT(verdicts(record), IsEmpty());
  EXPECT_THAT(verdicts(running({kernels::fast_product, kernels::torch_norm})), IsEmpty());
}

TEST(KernelRules, ConvolutionsThatMayUseTf32AreNotToldTo) {
  constexpr const char* plain = "cudnn::detail::dgrad_engine<float, 512, 6, 5, 3, 3, 3, false>";
  constexpr const char* in_tf32 = "sm90_xmma_dgrad_implicit_gemm_indexed_f32f32_tf32f32_f32";
  EXPECT_THAT(verdicts(running({plain})), ElementsAre("tensor-cores-unused fault"));
  EXPECT_THAT(verdicts(running({plain, in_tf32})), IsEmpty());
  EXPECT_THAT(first(running({kernels::plain_product, in_tf32})).summary,
              HasSubstr("Matrix products"));
}

TEST(KernelRules, ASolversGridsAndWaitsAreNotTheUsers) {
  const record::Record record = looping(21, [](ScriptedRun& run) {
    for (int i = 0; i < 3; ++i) {
      run.kernel("void laed2_par<stedc_params_<float2, float, 8, 1024, 128>>(int)", 300e-6, 3e-6,
                 1);
      run.read_value();
      run.host(150e-6);
    }
  });
  EXPECT_THAT(verdicts(record), ElementsAre(testing::StartsWith("over-sync")));
  EXPECT_THAT(first(record).fix, HasSubstr("batch of matrices"));
}

TEST(KernelRules, CountersOverruleNames) {
  record::Record record = running({kernels::plain_product});
  record.gpus[0].counters = {{.seconds = 0.2, .busy = 1, .tensor = 0.7}};
  EXPECT_THAT(verdicts(record), IsEmpty());
}

TEST(KernelRules, MisalignedProducts) {
  EXPECT_THAT(verdicts(running({"cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1"})),
              ElementsAre("misaligned-shapes fault"));
  EXPECT_THAT(verdicts(running({"cutlass_80_tensorop_bf16_s16816gemm_bf16_128x128_tn_align8"})),
              IsEmpty());
}

TEST(KernelRules, DoublesThatOnlyTheCountersShowAndOnlyWithinTheLoop) {
  record::Record record = running({"cudapy::__main__::relax(Array<float, 1>)"});
  EXPECT_THAT(verdicts(record), IsEmpty());
  record.gpus[0].counters = {{.seconds = 9, .busy = 1, .fp64 = 0.6}};
  EXPECT_THAT(verdicts(record), IsEmpty());
  record.gpus[0].counters[0].seconds = 0.2;
  EXPECT_THAT(verdicts(record), ElementsAre("double-precision fault"));
  EXPECT_THAT(first(record).fix, HasSubstr("numba.float32"));
}

TEST(KernelRules, TheCountersAlsoShowDoublesInACompilersKernels) {
  for (const char* name : {"loop_divide_fusion", "triton_poi_fused_exp_0"}) {
    record::Record record = running({name, kernels::torch_norm});
    EXPECT_THAT(verdicts(record), IsEmpty());
    record.gpus[0].counters = {{.seconds = 0.2, .busy = 1, .fp64 = 0.45}};
    EXPECT_THAT(verdicts(record), ElementsAre(testing::StartsWith("double-precision"))) << name;
  }
}

TEST(KernelRules, ALowDrawUnderAPowerCapCountsOnlyInALongSteadyLoop) {
  const auto capped = [](int steps, double pause) {
    record::Record record = looping(steps, [=](ScriptedRun& run) {
      run.kernel(kernels::fast_product, 0.1);
      run.wait();
      run.host(pause);
    });
    record::Clocks& clocks = record.gpus[0].clocks;
    clocks = {.max_sm_mhz = 2000, .limit_watts = 700};
    clocks.under_load = {
        {.sm_mhz = 1500, .watts = 330, .reasons = std::vector{record::ClockReason::power_cap}}};
    clocks.under_load[0].utilization_percent = 99;
    return std::ranges::count(verdicts(record), "throttled advice") > 0;
  };
  EXPECT_TRUE(capped(50, 0));
  EXPECT_FALSE(capped(5, 0));
  EXPECT_FALSE(capped(50, 0.1));
}

TEST(KernelRules, ConvolutionsInDoublesAlsoMissTheTensorCores) {
  record::Record record = running({"void cudnn::detail::dgrad_engine<256>(double const*)"});
  record.gpus[0].double_ratio = 2;
  EXPECT_NEAR(*first(record).seconds_lost, 0.2 * 7 / 8, 1e-3);
  record.gpus[0].compute_capability = "7.0";
  EXPECT_NEAR(*first(record).seconds_lost, 0.2 / 2, 1e-3);
}

TEST(KernelRules, TheProductWithinAWinogradConvolutionIsCudnnsChoice) {
  const char* transform = "cudnn::winograd_nonfused::winogradForwardData9x9_5x5<float, float>";
  const char* fast = "sm90_xmma_fprop_implicit_gemm_f32f32_tf32f32_f32";
  const char* product = kernels::plain_product;
  EXPECT_THAT(verdicts(running({fast, transform, transform, product, transform})), IsEmpty());
  EXPECT_THAT(first(running({transform, transform, product, transform})).summary,
              HasSubstr("Convolutions"));
  EXPECT_THAT(first(running({fast, product})).summary, HasSubstr("Matrix products"));
}

TEST(KernelRules, DoublesThatMemoryLimitsMatterOnlyWhereTheyAreFarSlower) {
  record::Record record = running({"relax(double*, int)"});
  record.gpus[0].double_ratio = 2;
  EXPECT_THAT(verdicts(record), IsEmpty());
  record.gpus[0].double_ratio = 64;
  EXPECT_THAT(verdicts(record), ElementsAre("double-precision advice"));
  EXPECT_GT(*first(record).seconds_lost, 0.85 * record.program->main_loop()->budget.kernels)
      << "it is given as the most";
}

TEST(KernelRules, MuchWorkAfterTheLoopIsJudgedAndTrialsBeforeItAreNot) {
  for (const bool after : {true, false}) {
    ScriptedRun run;
    if (!after) run.kernel(kernels::plain_product, 0.3);
    for (int step = 0; step < 10; ++step) {
      run.kernel(kernels::fast_product, 0.02);
      run.read_value();
    }
    run.kernel(after ? kernels::plain_product : "nvjet_tst_64x8_TNT", 0.3);
    run.wait();
    EXPECT_EQ(verdicts(run.finish()), after ? std::vector<std::string>{"tensor-cores-unused advice"}
                                            : std::vector<std::string>{});
  }
}

TEST(KernelRules, BlocksOfHalfAWarpAreASmallGrid) {
  record::Record record = running({"eliminate(float*)"});
  record.program->loops.at(0).kernels.at(0).block_threads = 16;
  EXPECT_THAT(verdicts(record), ElementsAre("small-grid fault"));
}

TEST(KernelRules, ElementwiseKernelsInARowButNotBetweenOthers) {
  const char* add = "cupy_add__float64_float64_float64";
  const record::Record record =
      running({add, add, add, "cupy_multiply__float_float64_float64", "cupy_sum"});
  EXPECT_THAT(verdicts(record), ElementsAre("unfused-kernels fault"));
  EXPECT_NEAR(*first(record).seconds_lost, 20 * 0.03, 0.011);
  EXPECT_THAT(first(record).code, ElementsAre(HasSubstr("cupy.fuse")));
  EXPECT_THAT(verdicts(running({kernels::torch_add, kernels::fast_product})), IsEmpty());
  EXPECT_THAT(verdicts(running({"triton_poi_fused_add_0", "triton_poi_fused_mul_1"})), IsEmpty());
}

TEST(KernelRules, FusingIsAdvisedInTheKernelsOwnFramework) {
  const char* add = "cupy_add__float32_float32_float32";
  const char* own = "cudapy::__main__::relax[abi:v1](Array<float>)";
  EXPECT_THAT(first(running({add, add, add, own, own, own, own})).code,
              ElementsAre(HasSubstr("cupy.fuse")));
}

TEST(KernelRules, AProfilesKernelInDoublesIsJudgedByTheGpusCapability) {
  record::Record record = running({"void orbit<(int)3>(double *, int)"});
  record.gpus[0].double_ratio.reset();
  for (const char* capability : {"6.1", "8.6", "12.0"}) {
    record.gpus[0].compute_capability = capability;
    EXPECT_THAT(verdicts(record), ElementsAre("double-precision advice")) << capability;
    EXPECT_THAT(first(record).summary, HasSubstr("orbit<(int)3>"));
  }
  for (const char* capability : {"3.7", "8.0", "10.0"}) {
    record.gpus[0].compute_capability = capability;
    EXPECT_THAT(verdicts(record), IsEmpty()) << capability;
  }
}

TEST(KernelRules, ASoftmaxBetweenTwoProductsIsUnfusedAttention) {
  const char* product = kernels::fast_product;
  const char* softmax = "void at::native::cunn_SoftMaxForward<8, SoftMaxForwardEpilogue>(int)";
  const char* of_loss = "void at::native::cunn_SoftMaxForward<8, LogSoftMaxForwardEpilogue>(int)";
  const record::Record record = running(
      {product, kernels::torch_add, softmax, kernels::torch_add, product, kernels::torch_norm});
  EXPECT_THAT(verdicts(record), ElementsAre("unfused-kernels fault"));
  EXPECT_NEAR(*first(record).seconds_lost, 20 * 0.03, 1e-3);
  EXPECT_THAT(first(record).code, ElementsAre(HasSubstr("scaled_dot_product_attention")));

  EXPECT_THAT(verdicts(running({product, of_loss, product, kernels::torch_norm})), IsEmpty());
  EXPECT_THAT(verdicts(running({product, softmax, kernels::torch_norm})), IsEmpty());
  EXPECT_THAT(verdicts(looping(21,
                               [&](ScriptedRun& run) {
                                 run.kernel(product, 0.01);
                                 run.kernel(softmax, 0.01);
                                 run.read_value();
                               })),
              IsEmpty())
      << "a classifier's output";
}

TEST(KernelRules, ConversionsOfLayout) {
  EXPECT_THAT(verdicts(running({"void cudnn::engines_precompiled::nchwToNhwcKernel<__half>(int)",
                                "sm90_xmma_fprop_implicit_gemm_f16f16_f16f32"})),
              ElementsAre("layout-conversions fault"));
}

TEST(KernelRules, ALibrarysGridIsNotTheUsers) {
  for (const char* name : {kernels::fast_product, kernels::torch_norm, "cupy_sum",
                           "void cub::DeviceScanKernel<int>(int)"})
    EXPECT_THAT(verdicts(running({name}, 4)), IsEmpty()) << name;
  EXPECT_THAT(verdicts(running({"my_gemm(float*)"}, 4)), ElementsAre("small-grid fault"));
}

}  // namespace
}  // namespace gpuwhy::test
