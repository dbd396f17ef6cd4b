// Multiple-instance learning with attention, scored by 10-fold cross-validation. The argument is
// Musk1, UCI's clean1.data, in which a molecule is a bag of its shapes. Without it, bags are made
// up.
#include <sheaf/sheaf.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

using namespace sheaf;

namespace {

struct Data {
  XTensor features;  // [instances, width]
  XTensor keys;      // [instances]: the number of each one's bag.
  XTensor labels;    // [bags, 1], of 0 or 1.
};

/// A line is a molecule's name, a shape's name, 166 features and the label.
Data ReadMusk(const std::string& path) {
  constexpr int64_t kWidth = 166;
  std::ifstream file(path);
  std::map<std::string, int64_t> key_of;
  std::vector<int64_t> keys;
  std::vector<float> numbers;
  for (std::string line, bag, instance; std::getline(file, line);) {
    std::replace(line.begin(), line.end(), ',', ' ');
    std::istringstream fields(line);
    if (!(fields >> bag >> instance)) continue;
    keys.push_back(key_of.emplace(bag, key_of.size()).first->second);
    for (float number = 0; fields >> number;) numbers.push_back(number);
    if (std::ssize(numbers) != std::ssize(keys) * (kWidth + 1))
      throw Error(path + " is not laid out as UCI's clean1.data is");
  }
  if (keys.empty()) throw Error(path + " is empty or cannot be read");
  const XTensor table = FromVector(numbers, {std::ssize(keys), kWidth + 1});
  const XTensor bags = FromVector(keys, {std::ssize(keys)});
  return {Slice(table, 0, kWidth, 1), bags,
          ReduceMax(Slice(table, kWidth, kWidth + 1, 1), KeySplit(bags, std::ssize(key_of)))};
}

/// Bags of noise. One instance in twelve is shifted, and makes its bag positive.
Data MakeBags(Generator& generator) {
  constexpr int64_t kBags = 200, kInstances = 1600;
  const XTensor keys = Cast(Uniform({kInstances}, generator) * kBags, DataType::Int64);
  const XTensor shifted =
      Cast(Less(Uniform({kInstances, 1}, generator), 1.0 / 12), DataType::Float32);
  return {Normal({kInstances, 10}, generator) + 2 * shifted, keys,
          ReduceMax(shifted, KeySplit(keys, kBags), {.empty = 0})};
}

struct Network : nn::Module {
  Network(int64_t width, Generator& generator)
      : encode(RegisterModule(
            "encode",
            nn::Sequential{nn::Linear(width, 64, generator, {.activation = Activation::Rectify}),
                           nn::Dropout(0.25, generator)})),
        pool(RegisterModule("pool", nn::AttentionPooling(64, generator, {.hidden = 32}))),
        classify(RegisterModule("classify", nn::Linear(64, 1, generator))) {}

  /// The log-odds that each bag is positive.
  XTensor operator()(const XTensor& features, const Segments& bags) const {
    return classify(pool(encode(features), bags));
  }

  nn::Sequential encode;
  nn::Pooling pool;
  nn::Linear classify;
};

/// Learns from the bags whose weight in `trains` is 1, and counts the others that it gets right.
float CountRight(const Data& data, const XTensor& trains, Generator& generator) {
  // Not even the scaling may see a held-out bag.
  const XTensor weights = Gather(Squeeze(trains, 1), data.keys);
  const XTensor centred = data.features - ReduceMean(data.features, 0, {.weights = weights});
  const XTensor x = centred / Sqrt(ReduceMean(centred * centred, 0, {.weights = weights}) + 1e-6);
  const Segments bags = KeySplit(data.keys, data.labels.dim(0));

  const Network network(x.dim(1), generator);
  nn::AdamW optimizer(network.parameters(), {.learning_rate = 0.003});
  for (int step = 0; step < 100; ++step) {
    Backward(nn::BinaryCrossEntropyWithLogits(network(x, bags), data.labels, {.weights = trains}));
    optimizer.Step();
    optimizer.ClearGrad();
  }

  network.set_training(false);
  const XTensor right = Equal(Greater(network(x, bags), 0), Equal(data.labels, 1));
  return ReduceSum(Where(right, 1 - trains, 0)).Item<float>();
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr int64_t kFolds = 10;
  Generator generator(1);
  const Data data = argc > 1 ? ReadMusk(argv[1]) : MakeBags(generator);
  const int64_t bags = data.labels.dim(0);
  std::vector<int64_t> folds(bags);
  for (int64_t bag = 0; bag < bags; ++bag) folds[bag] = bag % kFolds;
  std::shuffle(folds.begin(), folds.end(), generator);

  float right = 0;
  for (int64_t fold = 0; fold < kFolds; ++fold) {
    const XTensor trains = NotEqual(FromVector(folds, {bags, 1}), fold);
    right += CountRight(data, Cast(trains, DataType::Float32), generator);
  }
  std::cout << "accuracy on " << bags << " held-out bags: " << right / static_cast<float>(bags)
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
