#include <gmock/gmock.h>

#include "support/scripted_run.hpp"

namespace gpuwhy::test {
namespace {

using record::Doing;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

record::Record starved_by(Doing doing, const char* last_kernel = kernels::torch_adam) {
  return looping(21, [=](ScriptedRun& run) {
    run.sampled(0.09, doing);
    run.kernel(kernels::torch_norm, 0.009);
    run.kernel(last_kernel, 0.001);
    run.wait();
  });
}

TEST(HostRules, ALoaderGetsAsManyWorkersAsItNeedsAndMayHave) {
  record::Record record = starved_by(Doing::loader);
  record.program->cpus = {32, 32, 5};
  EXPECT_THAT(verdicts(record), ElementsAre("host-bound fault"));
  EXPECT_EQ(first(record).sites.at(0).where, "train.py:45");
  EXPECT_NEAR(*first(record).seconds_lost, 20 * 0.09, 0.01);
  EXPECT_THAT(advice(first(record)), HasSubstr("num_workers=14"));
  record.program->cpus = {4, 4, 5};
  EXPECT_THAT(advice(first(record)), HasSubstr("num_workers=3"));
  EXPECT_NEAR(*first(record).seconds_lost, 20 * (0.1 - 0.03), 0.01);
}

TEST(HostRules, OnlyALoaderWithoutWorkersIsToldToGetSome) {
  for (const Doing doing :
       {Doing::own_code, Doing::loader_workers, Doing::tokenizer, Doing::saving, Doing::sleeping}) {
    EXPECT_THAT(verdicts(starved_by(doing)), ElementsAre("host-bound fault"));
    EXPECT_THAT(advice(first(starved_by(doing))), Not(HasSubstr("num_workers")));
  }
}

TEST(HostRules, PinningAlsoEndsTheHandoverOfBatches) {
  const auto uploading = [](std::uint64_t bytes, double seconds) {
    return looping(21, [=](ScriptedRun& run) {
      run.sampled(0.004, Doing::loader_handover);
      run.sampled(0.002, Doing::own_code);
      run.pageable_upload(bytes, seconds);
      run.kernel(kernels::torch_adam, 0.02);
      run.wait();
    });
  };
  const record::Record large = uploading(20'000'000, 0.004);
  EXPECT_THAT(verdicts(large), ElementsAre("pageable-copies fault"));
  EXPECT_NEAR(*first(large).seconds_lost, 20 * 0.0095, 0.01);
  EXPECT_THAT(verdicts(uploading(1'000'000, 1e-5)), ElementsAre("host-bound advice"))
      << "where the copies are as fast as pinned ones";
  const record::Record small = uploading(1000, 1e-5);
  EXPECT_THAT(verdicts(small), ElementsAre("host-bound advice"));
  EXPECT_THAT(advice(first(small)), HasSubstr("pin_memory=True"));
}

TEST(HostRules, ASmallLossDoesNotHideAFarLargerOneThatItUsuallyImplies) {
  record::Record record = starved_by(Doing::own_code);
  record::Loop& loop = record.program->loops.at(0);
  loop.stalls.host_work = {};
  loop.stalls.compiling = {.count = 3, .seconds = 0.2};
  loop.stalls.reallocations = {.count = 100, .seconds = 1.5};
  EXPECT_THAT(verdicts(record), ElementsAre("alloc-churn fault", "recompiling advice"));
  loop.stalls.reallocations.seconds = 0.2;
  EXPECT_THAT(verdicts(record), ElementsAre("recompiling advice"));
}

TEST(HostRules, CompilingWithoutALoopIsNamedWithItsLine) {
  ScriptedRun run;
  for (const char* kernel : {"first", "second"}) {
    run.sampled(2, Doing::compiling);
    run.kernel(kernel, 1e-3);
  }
  const diagnose::Finding finding = first(run.finish());
  EXPECT_EQ(finding.id, "outside-cuda");
  EXPECT_THAT(finding.evidence,
              ElementsAre(AllOf(HasSubstr("is compiling"), HasSubstr("train.py:45"))));
}

TEST(HostRules, WorkersOfAnIterableDataSetMustShareItsData) {
  record::Record record = starved_by(Doing::loader);
  EXPECT_THAT(first(record).fix, Not(HasSubstr("get_worker_info")));
  record.program->loops.at(0).stalls.host_work.sites.at(0).calling = record::iterable_data_set;
  EXPECT_THAT(first(record).fix, HasSubstr("get_worker_info"));
}

TEST(HostRules, AHelperProcessThatOnlyStartsCudaExplainsNoGap) {
  ScriptedRun run;
  run.kernel("first", 1e-3);
  run.sampled(3, Doing::own_code, "main.py:7");
  run.kernel("second", 1e-3);
  run.next_rank();
  run.sampled(3, Doing::own_code, "worker.py:76");
  const diagnose::Finding finding = first(run.finish());
  ASSERT_EQ(finding.sites.size(), 1);
  EXPECT_EQ(finding.sites[0].where, "main.py:7");
}

TEST(HostRules, AServerMayWaitButTrainingMayNot) {
  EXPECT_THAT(verdicts(starved_by(Doing::waiting, "argmax")),
              ElementsAre("waiting-for-work normal"));
  EXPECT_THAT(verdicts(starved_by(Doing::other_thread, "argmax")), ElementsAre("host-bound fault"));
  EXPECT_THAT(verdicts(starved_by(Doing::waiting)), ElementsAre("host-bound fault"));
}

TEST(HostRules, SitesComeWithTheirShares) {
  const diagnose::Finding finding = first(looping(20, [](ScriptedRun& run) {
    run.sampled(0.01, Doing::own_code, "a.py:1");
    run.sampled(0.03, Doing::own_code, "a.py:2");
    run.kernel("step", 0.001);
    run.wait();
  }));
  ASSERT_EQ(finding.sites.size(), 2);
  EXPECT_EQ(finding.sites[0].where, "a.py:2");
  EXPECT_NEAR(finding.sites[0].share, 0.75, 0.01);
  EXPECT_THAT(finding.summary, HasSubstr("a.py:2"));
}

TEST(HostRules, StartingUpNeitherExcusesNorAccusesTheLoop) {
  for (const double host_seconds : {0.0, 0.02}) {
    ScriptedRun run;
    run.sampled(40, Doing::compiling);
    for (int step = 0; step < 50; ++step) {
      run.host(host_seconds);
      run.kernel("step", 0.01);
    }
    EXPECT_EQ(verdicts(run.finish()), host_seconds > 0
                                          ? std::vector<std::string>{"host-bound fault"}
                                          : std::vector<std::string>{});
  }
}

TEST(HostRules, AFewPausesCountIfSamplesShowTheProgramAtWork) {
  ScriptedRun run;
  for (int step = 1; step < 300; ++step) {
    if (step % 100 == 0) run.sampled(2, Doing::own_code, "epoch.py:4");
    run.kernel("step", 0.01);
    run.wait();
  }
  const record::Record record = run.finish();
  EXPECT_THAT(verdicts(record), ElementsAre("host-bound fault"));
  EXPECT_EQ(first(record).sites.at(0).where, "epoch.py:4");
}

TEST(HostRules, AWantOfCpusIsNotTheHostsOwnWork) {
  record::Record record = starved_by(Doing::own_code);
  record.program->cpus = {2, 64, 130};
  record.program->loops.at(0).starved_seconds = 1.78;
  EXPECT_THAT(verdicts(record), ElementsAre("cpu-limited fault"));
  EXPECT_THAT(first(record).summary, HasSubstr("quota of 2 CPUs"));
}

TEST(HostRules, AFrameworksCallsThatAreStretchedByAWantOfCpusAreNotWorkToDoLessOften) {
  record::Record record = starved_by(Doing::framework);
  record.host.cpus = 16;
  record.program->cpus = {1, 1, 35};
  record.program->loops.at(0).starved_seconds = 1;
  EXPECT_THAT(verdicts(record), ElementsAre("cpu-limited fault"));
  EXPECT_NEAR(*first(record).seconds_lost, 20 * 0.09, 0.01);
  EXPECT_THAT(first(record).fix, HasSubstr("1 of the machine's 16 CPUs"));
}

TEST(HostRules, SlowLoadingComesAfterTheLoopsFindingsAndIsNoFault) {
  ScriptedRun run;
  run.kernel("first", 1e-5);
  run.sampled(8, Doing::loading, "serve.py:9");
  for (int step = 0; step < 50; ++step) {
    run.host(0.02);
    run.kernel("step", 0.01);
  }
  const record::Record record = run.finish();
  EXPECT_THAT(verdicts(record), ElementsAre("host-bound fault", "slow-loading advice"));
  EXPECT_EQ(diagnose::diagnose(record).at(1).sites.at(0).where, "serve.py:9");
}

TEST(HostRules, SlowLoadingAdvisesFixWhereThatHasCpusToWorkWith) {
  ScriptedRun run;
  run.kernel("first", 1e-5);
  run.sampled(8, Doing::loading, "serve.py:9");
  run.kernel("answer", 0.01);
  record::Record record = run.finish();
  record.program->cpus = {4, 4, 1};
  EXPECT_THAT(first(record).commands, ElementsAre("gpuwhy fix -- YOUR_PROGRAM"));
  EXPECT_THAT(first(record).fix, testing::ContainsRegex("about 4[.0]* s in place of 8"));
  record.program->cpus = {2, 4, 1};
  EXPECT_THAT(first(record).commands, IsEmpty());
  record.program->cpus = {4, 4, 1};
  record.program->remedies = true;
  EXPECT_THAT(first(record).commands, IsEmpty());
}

TEST(HostRules, ALoaderAmongOtherHostWorkIsStillNamed) {
  const record::Record record = looping(21, [](ScriptedRun& run) {
    run.sampled(0.03, Doing::loader);
    run.sampled(0.06, Doing::own_code, "train.py:50");
    run.kernel(kernels::torch_adam, 0.01);
    run.wait();
  });
  EXPECT_THAT(advice(first(record)), AllOf(HasSubstr("33%"), HasSubstr("num_workers")));
}

}  // namespace
}  // namespace gpuwhy::test
