// Files of bags, and the pictures that are drawn from their coordinates.
#include <random>

#include "app/reading.h"
#include "sheaf/mil/data/rows.h"
#include "sheaf/mil/read/bag_file.h"
#include "sheaf/mil/report/spacing.h"

namespace sheaf::mil::test {
namespace {

using sheaf::test::Holds;
using sheaf::test::kNaN;

TEST_F(Reading, ReadsAFileForEachBag) {
  const XTensor x = FromVector<float>({1, 2, 3, kNaN}, {2, 2});
  SaveNpy(folder / "a.1.npy", Cast(x, DataType::Float16));
  SaveTensors(folder / "b.safetensors", {{"feats", x}, {"coords", Reshape(Range(4), {2, 2})}});
  SaveNpy(folder / "unlisted.npy", Zeros({1, 3}));
  options.bags = folder / "";
  const Cohort data = Read("case_id;slide_id;label\nP;a.1;tumour\nQ;b.svs;normal\n");
  EXPECT_EQ(data.instances(), 4);
  EXPECT_EQ(data.missing, 2);
  EXPECT_EQ(RowsOf(data, 0)[1][0], 3);
  EXPECT_THAT(Reread(data, data.bags[1].sources[0]).coords, Holds({0, 1, 2, 3}));
  EXPECT_THAT(Said(), HasSubstr("1 files, such as \"unlisted.npy\", have no row"));
  EXPECT_THAT(Refusal("b,1\nc,0\n"), HasSubstr(":2: bag \"c\" has no file"));
  EXPECT_THAT(Refusal("b,1\nb.svs,0\n"), HasSubstr("the same file"));
  EXPECT_THAT(Refusal("b,1\nunlisted,0\n"), HasSubstr("unlisted.npy: there are 3 features, but"));
  for (const auto& [bad, cause] : {std::pair(Zeros({2, 2, 2}), "the shape [2, 2, 2]"),
                                   {Zeros({2, 0}), "the shape [2, 0]"},
                                   {x / 0, "feature 1 holds a value that is not a finite"}}) {
    SaveNpy(folder / "a.1.npy", bad);
    EXPECT_THAT(Refusal("a.1,1\n"), HasSubstr(cause));
  }
  SaveNpy(folder / "a.1.npy", Zeros({3, 2}));
  EXPECT_THAT(RefusalOf([&] { RowsOf(data, 0); }), HasSubstr("changed while it was in use"));
}

TEST_F(Reading, ReadsWhatPyTorchSaves) {
  const auto read = [](const std::string& name) {
    return ReadBagFile(SHEAF_SOURCE_DIR "/test/app/torch/" + name + ".pt");
  };
  if (RefusalOf([&] { read("plain"); }).find("without libzip") != std::string::npos)
    GTEST_SKIP() << "there is no libzip";
  for (const char* name :
       {"plain", "half", "transposed", "strided", "parameter", "named", "protocol5", "negated",
        "numpy", "numpy-named", "numpy-protocol4", "numpy-protocol5"}) {
    EXPECT_EQ(read(name).features.shape(), (sheaf::Shape{2, 3})) << name;
    EXPECT_THAT(Cast(read(name).features, sheaf::DataType::Float32), Holds({0, 1, 2, 3, 4, 5}))
        << name;
  }
  EXPECT_EQ(read("half").features.dtype(), sheaf::DataType::Float16);
  EXPECT_THAT(read("named").coords, Holds({0, 8, 256, 8}));
  EXPECT_THAT(read("numpy-named").coords, Holds({0, 200, 65535, -1}));
  EXPECT_EQ(read("numpy-named").encoder, "uni_v2");
  EXPECT_EQ(read("numpy-empty").features.size(), 0);
  for (const auto& bad : {std::pair("command", "neither a tensor nor a dictionary"),
                          {"list", "neither a tensor"},
                          {"expanded", "contiguous"},
                          {"sparse", "not a dense tensor"},
                          {"masked", "neither a tensor"},
                          {"big-endian", "the type \">f4\""},
                          {"old", "before 1.6"}})
    EXPECT_THAT(RefusalOf([&] { read(Text("bad-", bad.first)); }), HasSubstr(bad.second));
  EXPECT_FALSE(std::filesystem::exists("the-pickle-ran"));
  std::string bytes = sheaf::test::BytesIn(SHEAF_SOURCE_DIR "/test/app/torch/plain.pt");
  bytes[bytes.find(std::string("\0\0\xa0\x40", 4))] = 1;
  EXPECT_THAT(RefusalOf([&] { ReadBagFile(folder.Write("flipped.pt", bytes)); }),
              HasSubstr("damaged"));
}

// The number is from the same formula in Python's whole numbers.
TEST(MilDigest, IsFixedSinceModelsStoreIt) {
  const auto digest = [](const std::vector<float>& values) {
    return ContentsOf(Instances(sheaf::FromVector(values, {2, 2}))).digest;
  };
  EXPECT_EQ(digest({1.5, 0, NAN, -2}), 17734951125292959339U);
  EXPECT_EQ(digest({-NAN, -2, 1.5, -0.0F}), digest({1.5, 0, NAN, -2}));
  EXPECT_NE(digest({1.5, -2, NAN, 0}), digest({1.5, 0, NAN, -2}));
  EXPECT_NE(digest({0, 1.5, NAN, -2}), digest({1.5, 0, NAN, -2}));
}

/// Ranks that run one after another: each gathers what all have sent in their latest calls.
class TakingTurns : public Ranks {
 public:
  /// Each rank's share of its limits.
  std::vector<double> SharesOf(const std::vector<std::vector<sheaf::Limit>>& limits) {
    size = static_cast<int>(limits.size());
    sent_.clear();
    std::vector<double> shares(size);
    for (int turn = 0; turn < 2 * size; ++turn) {
      rank = turn % size;
      shares[rank] = ShareOf(limits[rank]);
    }
    return shares;
  }

  sheaf::XTensor AllGather(const sheaf::XTensor& rows) const override {
    sent_.resize(size, Clone(rows));
    sent_[rank] = Clone(rows);
    return Concatenate(sent_);
  }

 private:
  mutable std::vector<sheaf::XTensor> sent_;
};

TEST(MilRanks, DivideOnlyWhatTheyShare) {
  TakingTurns ranks;
  EXPECT_THAT(ranks.SharesOf({{{80, "gpu a"}}, {{80, "gpu b"}}, {{80, "gpu a"}}}),
              ElementsAre(40, 80, 40));
  EXPECT_THAT(ranks.SharesOf({{{90, "job"}, {20, "task 0"}}, {{90, "job"}, {70, "task 1"}}}),
              ElementsAre(20, 45));
}

class MilSpacing : public testing::Test {
 protected:
  /// Adds each patch of a square grid with the chance `share`.
  void AddGrid(int side, double step, double share, Point origin = {}) {
    for (int i = 0; i < side * side; ++i) {
      const auto [row, column] = std::div(i, side);
      if (Random() < share) points.push_back({origin[0] + column * step, origin[1] + row * step});
    }
  }
  double Random() { return std::ldexp(static_cast<double>(random()), -32); }
  double Step() { return StepOf(std::exchange(points, {}), 1); }

  std::mt19937 random;
  std::vector<Point> points;
};

TEST_F(MilSpacing, FindsTheStepOfAnySampleOfAGrid) {
  for (const double share : {1.0, 0.5, 0.2, 0.08, 0.05, 0.01, 0.002}) {
    for (const double step : {256.0, 112.7, 2.0}) {
      AddGrid(100, step, share, {1000, -37});
      EXPECT_NEAR(Step(), step, 1e-6) << share;
    }
    for (int piece = 0; piece < 4; ++piece)
      AddGrid(70, 512, share, {piece * 40'037.0, piece * 512.0});
    EXPECT_EQ(Step(), 512) << share;
    AddGrid(100, 455.3, share);
    for (Point& point : points) point = {std::round(point[0]), std::round(point[1])};
    EXPECT_NEAR(Step(), 455.3, 1) << share;
  }
  AddGrid(100, 1, 0.05);
  EXPECT_EQ(Step(), 1);
}

TEST_F(MilSpacing, SeesNoFineGridWhereThereIsNone) {
  // Cells at whole pixels, whose median distance from the nearest is 0.47 / sqrt(density).
  for (int cell = 0; cell < 10'000; ++cell)
    points.push_back({std::floor(Random() * 5000), std::floor(Random() * 5000)});
  EXPECT_NEAR(Step(), 22, 4);
  AddGrid(30, 28, 1);
  for (Point& point : points) point = {point[0] + std::fmod(point[1], 56) / 2, point[1] / 28 * 24};
  EXPECT_NEAR(Step(), 26, 2) << "a honeycomb";
  AddGrid(30, 256, 1);
  for (Point& point : points) point[0] = std::min(point[0], 7300.0);
  EXPECT_EQ(Step(), 256) << "the last column is moved into the slide";
  points = {{5, 5}, {5, 5}};
  EXPECT_EQ(Step(), 1);
}

}  // namespace
}  // namespace sheaf::mil::test
