// Pooling twice. A document is a bag of sentences, and a sentence is a bag of words. A document is
// positive if one of its sentences holds both word 0 and word 1, which a flat bag of words cannot
// tell.
#include <sheaf/sheaf.h>

#include <iostream>

using namespace sheaf;

namespace {

constexpr int64_t kWords = 12;
constexpr int64_t kWidth = 16;

/// A word is one token, a sentence has a list of words, and a document a list of sentences.
nn::RecordLayout Layout() {
  const nn::RecordLayout word{.tokens = kWords}, sentence{.lists = {word}};
  return {.lists = {sentence}};
}

struct Documents {
  nn::Records records;
  XTensor labels;
};

/// Bags of 0 to 7 members.
Segments RandomBags(int64_t count, Generator& generator) {
  return Segments::FromLengths(Cast(Uniform({count}, generator) * 8, DataType::Int64));
}

Documents Write(int64_t count, Generator& generator) {
  const Segments documents = RandomBags(count, generator);
  const Segments sentences = RandomBags(documents.rows(), generator);
  const XTensor words = Cast(Uniform({sentences.rows()}, generator) * kWords, DataType::Int64);
  const XTensor both =
      LogicalAnd(ReduceMax(Equal(words, 0), sentences), ReduceMax(Equal(words, 1), sentences));
  const nn::Records of_words{.bags = sentences, .tokens = words},
      of_sentences{.bags = documents, .lists = {of_words}};
  return {{.lists = {of_sentences}},
          Unsqueeze(Cast(ReduceMax(both, documents), DataType::Float32), 1)};
}

/// Each kind of record gets an encoder, and each list is pooled into the record that holds it.
struct Reader : nn::Module {
  explicit Reader(Generator& generator)
      : encode(RegisterModule("encode", nn::RecordEncoder(Layout(), kWidth, generator))),
        classify(RegisterModule("classify", nn::Linear(kWidth, 1, generator))) {}

  XTensor operator()(const Documents& batch) const { return classify(encode(batch.records)); }

  nn::RecordEncoder encode;
  nn::Linear classify;
};

}  // namespace

int main() try {
  Generator generator(1);
  const Reader model(generator);
  nn::Adam optimizer(model.parameters(), {.learning_rate = 0.01});
  for (int step = 0; step < 500; ++step) {
    const Documents batch = Write(64, generator);
    Backward(nn::BinaryCrossEntropyWithLogits(model(batch), batch.labels));
    optimizer.Step();
    optimizer.ClearGrad();
  }

  const Documents test = Write(2000, generator);
  const XTensor right = Equal(Greater(model(test), 0), Equal(test.labels, 1));
  std::cout << "accuracy on new documents: "
            << ReduceMean(Cast(right, DataType::Float32)).Item<float>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
