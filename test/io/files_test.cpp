#include "support/testing.h"

namespace sheaf::test {
namespace {

using namespace std::string_literals;

SHEAF_ON_BOTH_DEVICES(Files);

std::string Safetensors(const std::string& header, const std::string& data) {
  std::string length(8, '\0');
  for (int i = 0; i < 4; ++i) length[i] = static_cast<char>(header.size() >> 8 * i);
  return length + header + data;
}

std::string Npy(const std::string& type, const std::string& fortran, const std::string& shape,
                const std::string& data) {
  const std::string header =
      "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

struct Training {
  Training(uint64_t seed, Device device) : generator(seed) { model.MoveTo(device); }

  void Run(int first, int end) {
    for (int step = first; step < end; ++step) {
      Generator data(step);
      const XTensor x = Normal({9, 3}, data, model.parameters()[0].device());
      Backward(nn::MeanSquaredError(model(x), x));
      optimizer.Step();
      optimizer.ClearGrad();
      optimizer.set_learning_rate(optimizer.learning_rate() * 0.9);
    }
  }

  Generator generator;
  nn::Sequential model{nn::Linear(3, 8, generator), nn::Dropout(0.3, generator),
                       nn::Linear(8, 3, generator)};
  nn::AdamW optimizer{model.parameters()};
};

TEST_P(Files, KeepEveryType) {
  const TemporaryFolder folder;
  for (int type = 0; type <= static_cast<int>(DataType::Bool); ++type) {
    const XTensor x =
        Cast(Reshape(Vector({0, 1, -2.5, 300, 7, 0}), {2, 3}), static_cast<DataType>(type));
    SaveTensors(folder / "a", {{"x", x}, {"none", Slice(x, 0, 0)}}, {{"note", "é"}});
    const TensorFile file = LoadTensors(folder / "a");
    EXPECT_THAT(ReduceMin(Equal(file.tensors.at("x"), To(x, Device::Cpu()))), Holds({1}));
    EXPECT_EQ(file.tensors.at("none").shape(), Shape({0, 3}));
    EXPECT_EQ(file.metadata, Metadata({{"note", "é"}}));
    if (x.dtype() == DataType::BFloat16) {
      EXPECT_REFUSED(SaveNpy(folder / "b", x), "NumPy has no BFloat16");
      continue;
    }
    SaveNpy(folder / "b", x);
    EXPECT_THAT(ReduceMin(Equal(LoadNpy(folder / "b"), file.tensors.at("x"))), Holds({1}));
  }
}

TEST_P(Files, ResumedTrainingGivesTheSameBits) {
  const TemporaryFolder folder;
  Training unbroken(1, device());
  unbroken.Run(0, 5);
  Save(folder / "middle", unbroken.model, unbroken.optimizer, {{"step", "5"}});
  unbroken.Run(5, 10);
  Save(folder / "unbroken", unbroken.model, unbroken.optimizer);

  Training resumed(2, device());
  resumed.Run(std::stoi(Load(folder / "middle", resumed.model, resumed.optimizer).at("step")), 10);
  Save(folder / "middle", resumed.model, resumed.optimizer);
  EXPECT_EQ(BytesIn(folder / "middle"), BytesIn(folder / "unbroken"));
}

TEST_P(Files, AWrongFileLeavesTheModuleAndTheOptimiserAsTheyWere) {
  const TemporaryFolder folder;
  Training other(1, device());
  other.Run(0, 1);
  Save(folder / "good", other.model, other.optimizer);
  Training ours(2, device());
  Save(folder / "before", ours.model, ours.optimizer);
  const auto load_with = [&](const std::string& name, const XTensor& x) {
    NamedTensors tensors = LoadTensors(folder / "good").tensors;
    tensors.erase(name);
    if (x.defined()) tensors[name] = x;
    SaveTensors(folder / "bad", tensors);
    Load(folder / "bad", ours.model, ours.optimizer);
  };
  EXPECT_REFUSED(load_with("2.weight", {}), "/bad: Module: the tensor `2.weight` is missing");
  EXPECT_REFUSED(load_with("2.bias", Zeros({4})),
                 "`2.bias` is Float32 [4], but should be Float32 [3]");
  EXPECT_REFUSED(load_with("extra", Zeros({4})), "no place for the tensor `extra`");
  EXPECT_REFUSED(load_with("optimizer/3.mean", {}), "AdamW: the tensor `3.mean` is missing");
  Save(folder / "after", ours.model, ours.optimizer);
  EXPECT_EQ(BytesIn(folder / "after"), BytesIn(folder / "before"));
}

TEST(Formats, APartOfAFileLoadsIntoAPartOfAModule) {
  const TemporaryFolder folder;
  Generator generator(1);
  const nn::Linear layer(1, 2, generator);
  const std::vector<double> bias = ValuesOf(layer.bias());
  SaveTensors(folder / "file",
              {{"body.weight", Full({2, 1}, 7)}, {"body.scale", Ones({3})}, {"bias", Ones({3})}},
              {{"by", "hand"}});
  EXPECT_REFUSED(Load(folder / "file", layer, {.prefix = "body."}),
                 "the tensor `bias` is missing; there is no place for the tensor `scale`");
  EXPECT_REFUSED(Load(folder / "file", layer, {.strict = false}), "`bias` is Float32 [3], but");
  EXPECT_REFUSED(Load(folder / "file", layer, {.strict = false, .prefix = "head"}),
                 "no tensor in the file has one of the module's names after the prefix");
  const LoadResult loaded = Load(folder / "file", layer, {.strict = false, .prefix = "body"});
  EXPECT_THAT(loaded.missing, testing::ElementsAre("bias"));
  EXPECT_THAT(loaded.unused, testing::ElementsAre("scale"));
  EXPECT_EQ(loaded.at("by"), "hand");
  EXPECT_THAT(layer.weight(), Holds({7, 7}));
  EXPECT_THAT(layer.bias(), Holds(bias));
}

// Files in this layout must open in every later version.
TEST(Formats, VersionOneOfACheckpointOpens) {
  const TemporaryFolder folder;
  const std::string header = R"({"__metadata__":{"sheaf.format":"1"},
"0.generator":{"dtype":"I64","shape":[],"data_offsets":[0,8]},
"optimizer/learning_rate":{"dtype":"F64","shape":[],"data_offsets":[8,16]},
"optimizer/steps":{"dtype":"I64","shape":[1],"data_offsets":[16,24]},
"1.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[24,28]},
"optimizer/0.mean":{"dtype":"F32","shape":[1,1],"data_offsets":[28,32]},
"optimizer/0.square":{"dtype":"F32","shape":[1,1],"data_offsets":[32,36]}})";
  const std::string data =
      "\7\0\0\0\0\0\0\0\0\0\0\0\0\0\xe0?\3\0\0\0\0\0\0\0\0\0\0@\0\0@@\0\0\x80@"s;
  Generator generator(1);
  const nn::Sequential model{nn::Dropout(0.5, generator),
                             nn::Linear(1, 1, generator, {.bias = false})};
  nn::Adam optimizer(model.parameters());
  Load(folder.Write("a", Safetensors(header, data)), model, optimizer);
  EXPECT_THAT(model.state()["0.generator"], Holds({7}));
  EXPECT_THAT(model.state()["1.weight"], Holds({2}));
  EXPECT_THAT(optimizer.state()["0.square"], Holds({4}));
  EXPECT_THAT(optimizer.state()["steps"], Holds({3}));
  EXPECT_EQ(optimizer.learning_rate(), 0.5);
  SaveTensors(folder / "b", model.state(), {{"sheaf.format", "2"}});
  EXPECT_REFUSED(Load(folder / "b", model), "format `2` needs a later version");
}

TEST(Formats, NpyIsReadInEitherOrderAndWidened) {
  const TemporaryFolder folder;
  EXPECT_THAT(LoadNpy(folder.Write("a", Npy("'|i1'", "True", "(2, 3)", "\1\4\2\5\3\xff"))),
              Holds({1, 2, 3, 4, 5, -1}));
  EXPECT_THAT(LoadNpy(folder.Write("a", Npy("'>u2'", "False", "(1L,)", "\xff\1"))), Holds({65281}));
}

TEST(Formats, FaultsAreNamedBeforeAnythingIsAllocated) {
  const TemporaryFolder folder;
  const auto tensors = [&](const std::string& bytes) { LoadTensors(folder.Write("t", bytes)); };
  const auto one = [&](const std::string& facts, const std::string& data) {
    tensors(Safetensors(R"({"x":{"dtype":)" + facts + "}}", data));
  };
  const auto npy = [&](const std::string& bytes) { LoadNpy(folder.Write("n", bytes)); };
  EXPECT_REFUSED(LoadNpy(folder / "absent"), "/absent: No such file");
  EXPECT_REFUSED(LoadNpy(folder / ""), "not a regular file");
  EXPECT_REFUSED(tensors("abc"), "/t: the file is truncated");
  EXPECT_REFUSED(tensors("not a tensor file"), "over the limit");
  EXPECT_REFUSED(tensors(Safetensors("{]", "")), "not a JSON object");
  EXPECT_REFUSED(tensors(Safetensors(std::string(1 << 20, '['), "")), "nested more than");
  EXPECT_REFUSED(one(R"("U8","shape":[9000000000000],"data_offsets":[0,9000000000000])", "a"),
                 "the file is truncated");
  EXPECT_REFUSED(one(R"("U8","shape":[1],"data_offsets":[0,1])", "ab"), "the file is too long");
  EXPECT_REFUSED(one(R"("U8","shape":[1],"data_offsets":[1,2])", "ab"), "starts at byte 1");
  EXPECT_REFUSED(one(R"("F32","shape":[1],"data_offsets":[0,1])", "a"),
                 "`x`: shape [1] needs 4 bytes");
  EXPECT_REFUSED(one(R"("U8","shape":[-1],"data_offsets":[0,1])", "a"),
                 "`shape` is not a list of counts");
  EXPECT_REFUSED(one(R"("F8_E5M2","shape":[1],"data_offsets":[0,1])", "a"),
                 "no type for `F8_E5M2`");
  EXPECT_REFUSED(npy("PK"), "not an .npy file");
  EXPECT_REFUSED(npy(Npy("'<f4'", "False", "(9000000000000,)", "")), "the file is truncated");
  EXPECT_REFUSED(npy(Npy("'<f4'", "False", "(9000000000000, 9000000000000)", "")), "overflows");
  EXPECT_REFUSED(npy(Npy("'|O'", "False", "()", "")), "no type for `O`");
  EXPECT_REFUSED(npy(Npy("[('a', '<f4')]", "False", "()", "")), "no plain `descr`");
  EXPECT_REFUSED(npy(Npy("'<u8'", "False", "()", std::string(8, '\xff'))), "Int64 cannot hold");
  EXPECT_REFUSED(SaveTensors(folder / "t", {{"\xff", Ones({1})}}), "not UTF-8");
}

}  // namespace
}  // namespace sheaf::test
