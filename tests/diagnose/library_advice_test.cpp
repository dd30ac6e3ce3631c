#include <gmock/gmock.h>

#include "support/scripted_run.hpp"

// A library that runs the loop or the search is told what to do by its own options.
namespace gpuwhy::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const record::Site in_trainer{
    .where = "train.py:45", .calling = "trainer.train", .package = "transformers"};
const record::Site in_lightning{
    .where = "train.py:45", .calling = "trainer.fit", .package = "pytorch_lightning"};

diagnose::Finding first_at(const record::Site& site, const char* kernel, double seconds,
                           double loading = 0) {
  return first(looping(30, [&](ScriptedRun& run) {
    run.at(site);
    run.sampled(loading, record::Doing::loader);
    run.host(100e-6);
    run.kernel(kernel, seconds);
    run.kernel(kernels::torch_adam, 1e-5);
    run.read_value();
  }));
}

TEST(LibraryAdvice, MixedPrecisionIsAnOptionOfTheTrainer) {
  EXPECT_THAT(first_at(in_trainer, kernels::plain_product, 0.01).code,
              Contains("TrainingArguments(..., bf16=True)"));
  EXPECT_THAT(first_at(in_lightning, kernels::plain_product, 0.01).code,
              Contains(HasSubstr(R"(precision="bf16-mixed")")));
}

TEST(LibraryAdvice, SoAreItsWaitsAndItsLoadersWorkers) {
  EXPECT_THAT(first_at(in_trainer, kernels::fast_product, 1e-4).code,
              ElementsAre(HasSubstr("logging_nan_inf_filter=False")));
  EXPECT_THAT(first_at(in_trainer, kernels::fast_product, 0.01, 0.05).code,
              ElementsAre(HasSubstr("dataloader_num_workers=")));
}

TEST(LibraryAdvice, TritonsSearchIsPutDownToItsKey) {
  ScriptedRun run;
  for (int step = 0; step < 40; ++step) {
    run.range("step", [&] {
      run.at({.where = "norm.py:34", .calling = "autotuner._bench"});
      for (int trial = 0; step % 10 == 5 && trial < 50; ++trial) {
        run.kernel("rms_norm", 1e-3);
        run.wait();
        run.call("cudaEventElapsedTime", 1e-6);
      }
      run.kernel("rms_norm", 1e-3);
    });
  }
  const diagnose::Finding finding = first(run.finish());
  EXPECT_EQ(finding.id, "autotuning");
  EXPECT_THAT(finding.summary, HasSubstr("norm.py:34"));
  EXPECT_THAT(finding.fix, HasSubstr("@triton.autotune"));
}

}  // namespace
}  // namespace gpuwhy::test
