#include <gmock/gmock.h>

#include "timeline/python_site.hpp"

namespace gpuwhy::test {
namespace {

using record::Doing;

using Frames = std::vector<platform::PythonFrame>;

platform::PythonFrame in(const std::string& file, const char* function) {
  return {"/env/lib/python3.12/site-packages/" + file, "1", function};
}
const platform::PythonFrame script{"/home/a/train.py", "45", "<module>"},
    model{"/home/a/model.py", "8", "forward"};

TEST(PythonSite, ALoadersLineIsTheOneThatIterates) {
  const record::Site site =
      timeline::python_site(Frames{in("PIL/Image.py", "open"),
                                   {"/home/a/data.py", "3", "__getitem__"},
                                   in("torch/utils/data/_utils/fetch.py", "fetch"),
                                   in("torch/utils/data/dataloader.py", "__next__"),
                                   in("tqdm/std.py", "__iter__"),
                                   script});
  EXPECT_EQ(site.where, "train.py:45");
  EXPECT_EQ(site.doing, Doing::loader);
  EXPECT_EQ(site.inside, "Image.open");
  EXPECT_EQ(site.callback, "data.py:3");
}

TEST(PythonSite, WaitingForWorkersIsNotWaitingForRequests) {
  const platform::PythonFrame wait{"/usr/lib/python3.12/threading.py", "1", "wait"};
  EXPECT_EQ(timeline::python_site(Frames{wait, script}).doing, Doing::waiting);
  EXPECT_EQ(timeline::python_site(Frames{wait, in("torch/utils/data/dataloader.py", "_get_data"),
                                         in("torch/utils/data/dataloader.py", "__next__"), script})
                .doing,
            Doing::loader_workers);
}

TEST(PythonSite, TakingAFinishedBatchOverIsNotWaitingForWorkers) {
  EXPECT_EQ(
      timeline::python_site(Frames{{"/usr/lib/python3.12/socket.py", "1", "fromfd"},
                                   in("torch/multiprocessing/reductions.py", "rebuild_storage_fd"),
                                   in("torch/utils/data/dataloader.py", "_get_data"),
                                   in("torch/utils/data/dataloader.py", "__next__"),
                                   script})
          .doing,
      Doing::loader_handover);
}

TEST(PythonSite, AnIterableDataSetIsNamed) {
  EXPECT_EQ(timeline::python_site(Frames{{"/home/a/data.py", "3", "__iter__"},
                                         in("torch/utils/data/_utils/fetch.py", "fetch"),
                                         in("torch/utils/data/dataloader.py", "__next__"),
                                         script})
                .calling,
            record::iterable_data_set);
}

TEST(PythonSite, WhatJaxCallsOnTheWayToALaunchIsTheFrameworks) {
  EXPECT_EQ(timeline::python_site(Frames{in("wadler_lindig/pretty.py", "_vertical"),
                                         in("jax/_src/api.py", "vmap_f"), script})
                .doing,
            Doing::framework);
}

TEST(PythonSite, WaitingForAResultThatWasAskedForIsTheProgramsOwnWork) {
  const record::Site site = timeline::python_site(
      Frames{{"/usr/lib/python3.12/threading.py", "1", "wait"},
             {"/usr/lib/python3.12/concurrent/futures/_base.py", "2", "result"},
             script});
  EXPECT_EQ(site.doing, Doing::other_thread);
  EXPECT_EQ(site.where, "train.py:45");
}

TEST(PythonSite, PipsScriptIsNotTheUsersAndAFolderOfPackagesIs) {
  EXPECT_EQ(
      timeline::python_site(Frames{in("tool/train.py", "main"), {"/env/bin/tool", "8", "<module>"}})
          .where,
      "train.py:1");
  EXPECT_EQ(timeline::python_site(
                Frames{in("images/io.py", "decode"), {"/home/a/bin/train", "6", "<module>"}})
                .where,
            "train:6");
  for (const char* file : {"/home/a/ml-packages/work.py", "/home/a/lib/python_utils/work.py"})
    EXPECT_EQ(timeline::python_site(Frames{{file, "4", "work"}, script}).where, "work.py:4");
}

TEST(PythonSite, AnEnvironmentMayLieInAFolderOfPackages) {
  const std::string library = "/home/a/ml-packages/env/lib/python3.12/";
  const record::Site site = timeline::python_site(
      Frames{{library + "site-packages/torch/nn/functional.py", "1", "linear"}, script});
  EXPECT_EQ(site.package, "torch");
  EXPECT_EQ(site.doing, Doing::framework);
  EXPECT_FALSE(
      timeline::python_site(Frames{{library + "json/decoder.py", "1", "decode"}, script}).package);
}

TEST(PythonSite, GeneratedCodeIsNotTheUsers) {
  for (const char* file : {"/tmp/torchinductor_a/xy/cxy.py",
                           "/scratch/or/cor4rsbok2begta2npmbahs5xvqfec7p7sgu5crzdbwov7zrkpic.py"}) {
    const record::Site site = timeline::python_site(Frames{{file, "90", "call"},
                                                           {"<eval_with_key>.3", "4", "forward"},
                                                           in("torch/_dynamo/eval_frame.py", "_fn"),
                                                           script});
    EXPECT_EQ(site.where, "train.py:45");
    EXPECT_EQ(site.doing, Doing::framework);
  }
}

TEST(PythonSite, NorAreADataclassesMethodsOrAGraphLayersTemplate) {
  const auto where = [](const platform::PythonFrame& frame) {
    return timeline::python_site(Frames{frame, script}).where;
  };
  EXPECT_EQ(where({"<string>", "5", "__init__"}), "train.py:45");
  EXPECT_EQ(
      where({"/tmp/torch_geometric.nn.conv.gcn_conv_GCNConv_propagate_x.py", "9", "propagate"}),
      "train.py:45");
  EXPECT_EQ(where({"<string>", "5", "<module>"}), "<string>:5");
}

TEST(PythonSite, CuPyMayCompileWhileItTakesAnArray) {
  const platform::PythonFrame takes = in("cupy/_creation/from_data.py", "asarray");
  EXPECT_EQ(timeline::python_site(Frames{takes, script}).doing, Doing::uploading);
  EXPECT_EQ(
      timeline::python_site(Frames{in("cupy/cuda/compiler.py", "compile"), takes, script}).doing,
      Doing::compiling);
}

TEST(PythonSite, ALineInAModelKnowsTheOneThatCalledIt) {
  const record::Site site =
      timeline::python_site(Frames{model, in("torch/nn/modules/module.py", "_call_impl"), script});
  EXPECT_EQ(site.where, "model.py:8");
  EXPECT_EQ(site.outside_model, "train.py:45");
}

TEST(PythonSite, DecoratorsAreLookedThrough) {
  const record::Site site = timeline::python_site(Frames{
      in("torch/nn/functional.py", "linear"), in("transformers/generation/utils.py", "generate"),
      in("torch/utils/_contextlib.py", "decorate_context"), script});
  EXPECT_EQ(site.calling, "utils.generate");
  EXPECT_EQ(site.package, "transformers");
}

TEST(PythonSite, AScriptThatIsRunByImportingItIsNoImport) {
  const platform::PythonFrame import{"<frozen importlib._bootstrap>", "1", "_find_and_load"};
  EXPECT_EQ(timeline::python_site(Frames{model, import, script}).doing, Doing::own_code);
  EXPECT_EQ(
      timeline::python_site(Frames{in("scipy/__init__.py", "<module>"), import, script}).doing,
      Doing::importing);
}

}  // namespace
}  // namespace gpuwhy::test
