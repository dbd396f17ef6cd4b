// Times collectives on each rank that it is launched on; bench/ranks.py has the same rows in
// PyTorch. The arguments are the device and the rows of each rank. It prints a row's name and its
// seconds.
#include <sheaf/distributed.h>

#include <iostream>

#include "../timer.h"

using namespace sheaf;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("give the device and the number of rows");
  const Group world = Group::World();
  const Device device = argv[1] == std::string("cuda") ? world.gpu() : Device::Cpu();
  const auto time = [&](const char* name, const std::function<void()>& work) {
    const auto meet = [&] { RequireSame("a batch", name, world); };
    const auto agree = [&](int64_t calls) {
      const XTensor first = Broadcast(Full({}, static_cast<double>(calls)), world);
      return static_cast<int64_t>(first.Item<float>());
    };
    work();
    Synchronize(device);
    const double seconds = bench::SecondsPerCall(
        work, device, {.count = 7, .seconds = 0.05, .before = meet, .agree = agree});
    if (world.rank() == 0) std::cout << name << ' ' << seconds << '\n';
  };

  for (const auto& [name, count] :
       {std::pair("gradients/tiny", 20), std::pair("gradients/1.1MB", 285'000),
        std::pair("gradients/100MB", 25'000'000)}) {
    std::vector<XTensor> parameters(20);
    for (XTensor& parameter : parameters) {
      parameter = Ones({count / 20}, device).set_requires_grad(true);
      Backward(ReduceSum(parameter));
    }
    time(name, [&] { AverageGradients(parameters, world, {.weight = 1.0 + world.rank()}); });
  }

  constexpr int64_t kBags = 1000;
  Generator generator(world.rank());
  const XTensor x = Normal({std::stol(argv[2]), 16}, generator, device);
  const XTensor keys = Cast(Uniform({x.dim(0)}, generator, device) * kBags, DataType::Int64);
  time("columns/mean", [&] { (void)ReduceAcross(x, Reduction::Mean, 0, world); });
  time("columns/max", [&] { (void)ReduceAcross(x, Reduction::Max, 0, world); });
  time("columns/std", [&] { (void)ReduceAcross(x, Reduction::Std, 0, world); });
  time("columns/median", [&] { (void)QuantileAcross(x, 0.5, 0, world); });
  time("bags/sum", [&] { (void)ReduceAcross(x, Reduction::Sum, KeySplit(keys, kBags), world); });
  time("bags/median", [&] { (void)QuantileAcross(x, 0.5, KeySplit(keys, kBags), world); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
