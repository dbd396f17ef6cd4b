// A module of your own: a feed-forward language model (Bengio and others, 2003) that predicts each
// byte of a text from those before it. The last tenth, up to 100 kB, is held out.
// Usage: sheaf-language-model FILE
#include <sheaf/sheaf.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>

using namespace sheaf;

namespace {

constexpr int64_t kSymbols = 256;
constexpr int64_t kContext = 5;
constexpr int64_t kWidth = 24;
constexpr int64_t kBatch = 128;
constexpr int64_t kSteps = 1500;

class LanguageModel : public nn::Module {
 public:
  explicit LanguageModel(Generator& generator)
      : embed_(RegisterModule("embed", nn::Embedding(kSymbols, kWidth, generator))),
        predict_(RegisterModule(
            "predict",
            nn::Sequential{nn::Linear(kContext * kWidth, 128, generator), Gelu,
                           nn::Dropout(0.2, generator), nn::Linear(128, kSymbols, generator)})) {}

  /// The mean of -log p(byte), over the bytes of `text` at `places`.
  XTensor Loss(const XTensor& text, const XTensor& places) const {
    const XTensor before =
        Gather(text, Unsqueeze(places, 1) - kContext + Range(kContext, text.device()));
    return nn::CrossEntropyWithLogits(predict_(Reshape(embed_(before), {-1, kContext * kWidth})),
                                      Gather(text, places));
  }

 private:
  nn::Embedding embed_;
  nn::Sequential predict_;
};

}  // namespace

int main(int argc, char** argv) try {
  std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
  const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() < 1000)
    throw std::runtime_error("Usage: sheaf-language-model FILE, a text of at least 1,000 bytes");
  const Device device = CudaDeviceCount() > 0 ? Device::Cuda() : Device::Cpu();
  const XTensor text =
      FromVector(std::vector<int32_t>(bytes.begin(), bytes.end()), {std::ssize(bytes)}, device);
  const int64_t split = text.size() - std::min<int64_t>(text.size() / 10, 100000);

  Generator generator(1);
  const LanguageModel model(generator);
  model.MoveTo(device);
  nn::AdamW optimizer(model.parameters(), {.learning_rate = 3e-3, .weight_decay = 0.1});
  for (int64_t step = 0; step < kSteps; ++step) {
    const XTensor draws = Uniform({kBatch}, generator, device, DataType::Float64);
    Backward(model.Loss(text, Cast(draws * (split - kContext), DataType::Int64) + kContext));
    nn::ClipGradNorm(model.parameters(), 1);
    optimizer.Step();
    optimizer.ClearGrad();
  }

  model.set_training(false);
  const NoGrad no_grad;
  const XTensor held_out = Range(text.size() - split, device) + split;
  // The baseline knows only how often each byte occurs, plus one.
  const XTensor counts =
      ReduceSum(Ones({split}, device), KeySplit(Slice(text, 0, split), kSymbols)) + 1;
  const XTensor unigram =
      -ReduceMean(Gather(Log(counts / ReduceSum(counts)), Gather(text, held_out)));
  std::cout << "held-out perplexity on " << device << ": model "
            << std::exp(model.Loss(text, held_out).Item<float>()) << ", unigram "
            << std::exp(unigram.Item<float>()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
