// Times collectives on each rank that it is launched on; bench/ranks.py has the same rows in
// PyTorch. The arguments are the device and the rows of each rank. It prints a row's name and its
// seconds.
#include <sheaf/distributed.h>

#include <algorithm>
#include <chrono>
#include <iostream>

using namespace sheaf;

namespace {

/// The median of seven batches, as rank 0 sees them.
void Time(const char* name, Device device, const Group& world, const std::function<void()>& work) {
  const auto seconds_of = [&](int calls) {
    RequireSame("a batch", name, world);
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    Synchronize(device);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  seconds_of(1);
  const auto calls =
      static_cast<int>(Broadcast(Full({}, 1 + 0.05 / seconds_of(1)), world).Item<float>());
  std::array<double, 7> times = {};
  for (double& time : times) time = seconds_of(calls);
  std::ranges::sort(times);
  if (world.rank() == 0) std::cout << name << ' ' << times[3] << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("give the device and the number of rows");
  const Group world = Group::World();
  const Device device = argv[1] == std::string("cuda") ? world.gpu() : Device::Cpu();
  const auto time = [&](const char* name, const std::function<void()>& work) {
    Time(name, device, world, work);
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
  time("columns/mean", [&] { ReduceAcross(x, Reduction::Mean, 0, world); });
  time("columns/max", [&] { ReduceAcross(x, Reduction::Max, 0, world); });
  time("columns/std", [&] { ReduceAcross(x, Reduction::Std, 0, world); });
  time("columns/median", [&] { QuantileAcross(x, 0.5, 0, world); });
  time("bags/sum", [&] { ReduceAcross(x, Reduction::Sum, KeySplit(keys, kBags), world); });
  time("bags/median", [&] { QuantileAcross(x, 0.5, KeySplit(keys, kBags), world); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
