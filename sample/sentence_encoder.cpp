// The sentence encoder sentence-transformers/all-MiniLM-L6-v2, on a ragged batch with no padding.
// Usage: sheaf-sentence-encoder WEIGHTS < IDS. The weights are the model.safetensors of that model
// on huggingface.co. Each line of the input holds a sentence's token ids, from its tokenizer, and
// each line of the output that sentence's vector.
#include <sheaf/sheaf.h>

#include <iomanip>
#include <iostream>
#include <iterator>
#include <sstream>

using namespace sheaf;

namespace {

constexpr int64_t kWidth = 384;
constexpr int64_t kHeads = 12;
constexpr double kEpsilon = 1e-12;

/// A layer whose result is added to a shortcut and normalised.
struct Output : nn::Module {
  Output(int64_t inputs, Generator& generator)
      : dense(RegisterModule("dense", nn::Linear(inputs, kWidth, generator))),
        norm(RegisterModule("LayerNorm", nn::LayerNorm(kWidth, kEpsilon))) {}

  XTensor operator()(const XTensor& x, const XTensor& shortcut) const {
    return norm(dense(x) + shortcut);
  }

  nn::Linear dense;
  nn::LayerNorm norm;
};

struct Block : nn::Module {
  explicit Block(Generator& generator)
      : query(RegisterModule("attention.self.query", nn::Linear(kWidth, kWidth, generator))),
        key(RegisterModule("attention.self.key", nn::Linear(kWidth, kWidth, generator))),
        value(RegisterModule("attention.self.value", nn::Linear(kWidth, kWidth, generator))),
        widen(RegisterModule("intermediate.dense", nn::Linear(kWidth, 4 * kWidth, generator))),
        attended(RegisterModule("attention.output", Output(kWidth, generator))),
        output(RegisterModule("output", Output(4 * kWidth, generator))) {}

  XTensor operator()(const XTensor& x, const Segments& sentences) const {
    const Shape heads{x.dim(0), kHeads, kWidth / kHeads};
    const XTensor mixed = Attention(Reshape(query(x), heads), Reshape(key(x), heads),
                                    Reshape(value(x), heads), sentences);
    const XTensor h = attended(Reshape(mixed, x.shape()), x);
    return output(Gelu(widen(h)), h);
  }

  nn::Linear query, key, value, widen;
  Output attended, output;
};

struct Encoder : nn::Module {
  explicit Encoder(Generator& generator)
      : words(
            RegisterModule("embeddings.word_embeddings", nn::Embedding(30522, kWidth, generator))),
        places(RegisterModule("embeddings.position_embeddings",
                              nn::Embedding(512, kWidth, generator))),
        types(RegisterModule("embeddings.token_type_embeddings",
                             nn::Embedding(2, kWidth, generator))),
        norm(RegisterModule("embeddings.LayerNorm", nn::LayerNorm(kWidth, kEpsilon))) {
    for (int i = 0; i < 6; ++i)
      blocks.push_back(RegisterModule("encoder.layer." + std::to_string(i), Block(generator)));
  }

  XTensor operator()(const XTensor& ids, const Segments& sentences) const {
    const XTensor positions =
        CumulativeSum(Ones(ids.shape(), ids.device(), ids.dtype()), sentences) - 1;
    XTensor x = norm(words(ids) + Slice(types.weight(), 0, 1) + places(positions));
    for (const Block& block : blocks) x = block(x, sentences);
    const XTensor mean = ReduceMean(x, sentences, {.empty = 0});
    return mean / Maximum(ReduceNorm(mean, 1, {.keep_dim = true}), kEpsilon);
  }

  nn::Embedding words, places, types;
  nn::LayerNorm norm;
  std::vector<Block> blocks;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: sheaf-sentence-encoder WEIGHTS < IDS");
  Generator generator(1);
  const Encoder model(generator);
  // The file also has a pooler, which sentence vectors do not use.
  const LoadResult loaded = Load(argv[1], model, {.strict = false});
  if (!loaded.missing.empty()) throw std::runtime_error("the weights lack " + loaded.missing[0]);
  const Device device = CudaDeviceCount() > 0 ? Device::Cuda() : Device::Cpu();
  model.MoveTo(device);

  std::vector<int64_t> ids;
  std::vector<int64_t> offsets = {0};
  for (std::string line; std::getline(std::cin, line); offsets.push_back(std::ssize(ids))) {
    std::istringstream fields(line);
    ids.insert(ids.end(), std::istream_iterator<int64_t>(fields), {});
    if (!fields.eof())
      throw std::runtime_error("line " + std::to_string(offsets.size()) +
                               " is not integers between spaces");
  }
  const NoGrad no_grad;
  const XTensor vectors =
      model(FromVector(ids, {std::ssize(ids)}, device), Segments::FromOffsets(offsets));
  int64_t written = 0;
  for (const float value : vectors.ToVector<float>())
    std::cout << std::setprecision(9) << value << (++written % kWidth == 0 ? '\n' : ' ');
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
