// Bags of images, with a convolutional encoder and attention (Ilse, Tomczak and Welling, 2018). A
// bag is positive if one of its images is of a given class, and training sees only the bags'
// labels. Usage: sheaf-image-bags [CLASS [FOLDER]]; by default the class is 9, ankle boots.
#include <sheaf/sheaf.h>

#include <iostream>

#include "fashion.h"

using namespace sheaf;

namespace {

constexpr int64_t kBagSize = 10;  // On average.
constexpr int64_t kBatch = 16;
constexpr int64_t kEpochs = 2;

struct ImageBags {
  /// Gives each image the id of a bag at random.
  ImageBags(const Images& images, int wanted, Generator& generator)
      : pixels(Reshape(images.pixels, {-1, 1, kSide, kSide})),
        bags(GroupBy(Cast(Uniform(images.labels.shape(), generator, pixels.device()) *
                              images.labels.size() / kBagSize,
                          DataType::Int64))
                 .bags),
        labels(Cast(ReduceMax(Equal(images.labels, wanted), bags), DataType::Float32)) {}

  XTensor pixels;
  Segments bags;
  XTensor labels;
};

struct Network : nn::Module {
  explicit Network(Generator& generator)
      : encode(RegisterModule("encode", nn::Sequential{nn::Conv2d(1, 8, 5, generator), Shrink,
                                                       nn::Conv2d(8, 16, 5, generator), Shrink,
                                                       [](const XTensor& x) {
                                                         return Reshape(x, {x.dim(0), 256});
                                                       },
                                                       nn::Linear(256, 64, generator), Rectify})),
        pool(RegisterModule("pool", nn::AttentionPooling(64, generator))),
        classify(RegisterModule("classify", nn::Linear(64, 1, generator))) {}

  static XTensor Shrink(const XTensor& x) { return Rectify(MaxPool2d(x, 2)); }

  /// A logit for each of the bags that `which` names.
  XTensor operator()(const ImageBags& all, const XTensor& which) const {
    const auto [rows, bags] = SelectBags(all.bags, which);
    return Squeeze(classify(pool(encode(Gather(all.pixels, rows)), bags)), 1);
  }

  nn::Sequential encode;
  nn::Pooling pool;
  nn::Linear classify;
};

/// How often a positive bag scores above a negative one.
float AreaUnderCurve(const XTensor& scores, const XTensor& labels) {
  const XTensor positives = Unsqueeze(Gather(scores, NonZero(labels)), 1);
  const XTensor negatives = Gather(scores, NonZero(1 - labels));
  return ReduceMean(Sign(positives - negatives)).Item<float>() / 2 + 0.5F;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string wanted = argc > 1 ? argv[1] : "9";
  if (wanted.size() != 1 || std::isdigit(wanted[0]) == 0)
    throw std::runtime_error("the class is " + wanted + ", not one of 0 to 9");
  const std::string folder = argc > 2 ? argv[2] : kFashionFolder;
  const Device device = CudaDeviceCount() > 0 ? Device::Cuda() : Device::Cpu();
  Generator generator(1);
  const ImageBags train(Images(folder + "/train", 60000, device), std::stoi(wanted), generator);
  const ImageBags test(Images(folder + "/t10k", 10000, device), std::stoi(wanted), generator);

  const Network model(generator);
  model.MoveTo(device);
  nn::AdamW optimizer(model.parameters());
  const int64_t batches = train.bags.size() / kBatch;
  const nn::CosineSchedule schedule{.learning_rate = 3e-3, .steps = kEpochs * batches};
  for (int64_t epoch = 0; epoch < kEpochs; ++epoch) {
    const XTensor order = Sort(Uniform(train.labels.shape(), generator, device)).indices;
    for (int64_t batch = 0; batch < batches; ++batch) {
      const XTensor which = Slice(order, batch * kBatch, (batch + 1) * kBatch);
      Backward(nn::BinaryCrossEntropyWithLogits(model(train, which), Gather(train.labels, which)));
      optimizer.set_learning_rate(schedule(epoch * batches + batch));
      optimizer.Step();
      optimizer.ClearGrad();
    }
    const NoGrad no_grad;
    std::cout << "epoch " << epoch + 1 << " on " << device << ": AUC on the test bags "
              << AreaUnderCurve(model(test, Range(test.bags.size(), device)), test.labels) << '\n'
              << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
