// Data-parallel training: `mpirun -np 4 sheaf-data-parallel`, or the program alone. Each rank makes
// bags of its own, and all of them train one network.
#include <sheaf/distributed.h>

#include <iostream>

using namespace sheaf;

int main() try {
  const Group world = Group::World();
  const Device device = CudaDeviceCount() > 0 ? world.gpu() : Device::Cpu();

  // Bags of noise. One instance in twelve is shifted, and makes its bag positive.
  Generator own(100 + world.rank());
  const int64_t count = 200 + 50 * world.rank();
  const Segments bags = Segments::FromLengths(std::vector<int64_t>(count, 8));
  const XTensor shifted =
      Cast(Less(Uniform({bags.rows(), 1}, own, device), 1.0 / 12), DataType::Float32);
  const XTensor labels = ReduceMax(shifted, bags);
  XTensor x = 50 + 7 * (Normal({bags.rows(), 10}, own, device) + 2 * shifted);

  // The features are scaled by the statistics of all the ranks' rows.
  x -= QuantileAcross(x, 0.5, 0, world);
  x /= ReduceAcross(x, Reduction::Std, 0, world);

  // The same seed gives every rank the same network.
  Generator shared(1);
  const nn::Linear encode(10, 16, shared, {.activation = Activation::Rectify}),
      classify(16, 1, shared);
  encode.MoveTo(device);
  classify.MoveTo(device);
  nn::AdamW optimizer(encode.parameters(), {.learning_rate = 0.02});
  optimizer.AddGroup(classify.parameters());

  for (int step = 1; step <= 200; ++step) {
    const XTensor loss =
        nn::BinaryCrossEntropyWithLogits(classify(ReduceMax(encode(x), bags)), labels);
    Backward(loss);
    AverageGradients(optimizer.parameters(), world, {.weight = static_cast<double>(count)});
    optimizer.Step();
    optimizer.ClearGrad();
    if (step % 50 != 0) continue;

    // Every rank makes the call, though only one prints.
    const XTensor mean =
        ReduceAcross(Detach(loss), Reduction::Mean, world, {.weights = Full({}, count, device)});
    if (world.rank() == 0)
      std::cout << "step " << step << " on " << world.size() << " ranks: loss "
                << mean.Item<float>() << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;  // This ends the other ranks too.
}
