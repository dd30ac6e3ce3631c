// Real output of other tools, from a collection that may lie beside the checkout.
#include <gmock/gmock.h>

#include "support/played_machine.hpp"

namespace gpuwhy::test {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

TEST(Samples, EachGetsWhatItsIndexExpects) {
  const std::string folder = GPUWHY_SOURCE "/../shared/samples/";
  const std::string index = read_file(folder + "index.json");
  if (index.empty()) GTEST_SKIP() << "the collection is not beside this checkout";
  for (const json& sample : json::parse(index)) {
    const std::string file = sample["file"];
    const std::string expect = sample["expect"];
    SCOPED_TRACE(file);
    const Outcome run =
        Sandbox().run({GPUWHY_PROGRAM, "explain", folder + file, "--format", "json"});
    ASSERT_EQ(run.err, "");
    const json report = json::parse(run.out);
    std::vector<std::string> ids;
    for (const json& finding : report["findings"]) ids.push_back(finding["id"]);
    const auto says = [&](const char* words) { return expect.find(words) != std::string::npos; };

    EXPECT_EQ(run.status, says("no NVIDIA") ? 2 : says(", a fault") ? 1 : 0);
    if (says("no NVIDIA")) {
      EXPECT_THAT(run.out, HasSubstr("holds no NVIDIA GPU work"));
    } else if (says("outrank")) {
      EXPECT_THAT(ids, testing::AllOf(Contains("pageable-copies"),
                                      testing::ResultOf([](const auto& all) { return all.at(0); },
                                                        "slow-startup")));
    } else if (says("not launch-bound")) {
      EXPECT_THAT(ids, Not(Contains("launch-bound")));
    } else if (says("not_measured")) {
      EXPECT_THAT(report["not_measured"].dump(), HasSubstr("Unknown Error"));
    } else if (!says("no fault")) {
      EXPECT_THAT(ids, Contains(expect.substr(0, expect.find(','))));
      EXPECT_THAT(run.out, HasSubstr(says("node 0") ? "node 0, the near one" : ""));
    }
  }
}

}  // namespace
}  // namespace gpuwhy::test
