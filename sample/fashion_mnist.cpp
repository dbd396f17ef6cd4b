// A classifier, with batches, a schedule, dropout and a test set. It uses a GPU if there is one.
// Usage: sheaf-fashion-mnist [--mixed] [FOLDER]; the default is that of Debian's
// dataset-fashion-mnist. With --mixed, the products' factors are in BFloat16.
#include <sheaf/sheaf.h>

#include <iostream>

#include "fashion.h"

using namespace sheaf;

namespace {

constexpr int64_t kBatch = 200;
constexpr int64_t kEpochs = 12;

}  // namespace

int main(int argc, char** argv) try {
  const bool is_mixed = argc > 1 && std::string(argv[1]) == "--mixed";
  const MixedPrecision precision(is_mixed ? DataType::BFloat16 : DataType::Float32);
  const std::string folder = argc > (is_mixed ? 2 : 1) ? argv[argc - 1] : kFashionFolder;
  const Device device = CudaDeviceCount() > 0 ? Device::Cuda() : Device::Cpu();
  const Images train(folder + "/train", 60000, device);
  const Images test(folder + "/t10k", 10000, device);

  Generator generator(1);
  const nn::Sequential model{
      nn::Linear(kPixels, 256, generator), Rectify, nn::Dropout(0.1, generator),
      nn::Linear(256, 128, generator),     Rectify, nn::Linear(128, 10, generator)};
  model.MoveTo(device);
  nn::AdamW optimizer(model.parameters());
  const int64_t batches = train.labels.size() / kBatch;
  const nn::CosineSchedule schedule{.learning_rate = 3e-3, .steps = kEpochs * batches};

  for (int64_t epoch = 0; epoch < kEpochs; ++epoch) {
    model.set_training(true);
    const XTensor order = Sort(Uniform(train.labels.shape(), generator, device)).indices;
    for (int64_t batch = 0; batch < batches; ++batch) {
      const XTensor rows = Slice(order, batch * kBatch, (batch + 1) * kBatch);
      Backward(nn::CrossEntropyWithLogits(model(Gather(train.pixels, rows)),
                                          Gather(train.labels, rows)));
      optimizer.set_learning_rate(schedule(epoch * batches + batch));
      optimizer.Step();
      optimizer.ClearGrad();
    }

    model.set_training(false);
    const NoGrad no_grad;
    const XTensor right = Equal(ArgMax(model(test.pixels), 1), Cast(test.labels, DataType::Int64));
    std::cout << "epoch " << epoch + 1 << " on " << device << ": test accuracy "
              << ReduceMean(Cast(right, DataType::Float32)).Item<float>() << '\n'
              << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
