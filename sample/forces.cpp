// A force field. A molecule's energy is a sum over its atoms, and the forces are minus its
// gradient, so fitting them takes second derivatives. It uses a GPU if there is one.
// Usage: sheaf-forces [FILE], which gets the molecules and the first weights.
#include <sheaf/sheaf.h>

#include <iomanip>
#include <iostream>

using namespace sheaf;

namespace {

constexpr DataType kType = DataType::Float64;
constexpr int64_t kBells = 16;
constexpr int64_t kWidth = 32;

/// Atoms near the corners of a cube, three to eight in a molecule, held by Morse's potential.
struct Molecules {
  Molecules(int64_t count, Generator& generator, Device device)
      : atoms(Segments::FromLengths(Mod(Range(count, device), 6) + 3)),
        pairs(SelectBags(atoms, BagOfRows(atoms, device))) {
    const XTensor ranks = CumulativeSum(Ones({atoms.rows(), 1}, device, kType), atoms) - 1;
    const XTensor corners = Mod(Floor(ranks / FromVector<double>({1, 2, 4}, {3}, device)), 2);
    positions =
        (corners + 0.1 * Normal(corners.shape(), generator, device, kType)).set_requires_grad(true);
    are_others = NotEqual(pairs.rows, BagOfRows(pairs.bags, device));
    const XTensor morse = Power(1 - Exp(1.5 * (1.1 - Distances())), 2) - 1;
    energies = ReduceSum(ReduceSum(morse, pairs.bags, {.mask = are_others}), atoms) / 2;
    forces = -Gradients(ReduceSum(energies), {positions})[0];
    energies = Detach(energies);
  }

  /// From each atom to each of its molecule, as a column.
  XTensor Distances() const {
    return ReduceNorm(Gather(positions, pairs.rows) - Expand(positions, pairs.bags), 1,
                      {.keep_dim = true});
  }

  Segments atoms;
  SelectBagsResult pairs;  ///< A bag for each atom.
  XTensor are_others, positions, energies, forces;
};

struct Field : nn::Module {
  explicit Field(Generator& generator)
      : of_pair(
            RegisterModule("of_pair", nn::Sequential{nn::Linear(kBells, kWidth, generator), Silu})),
        of_atom(RegisterModule("of_atom", nn::Sequential{nn::Linear(kWidth, kWidth, generator),
                                                         Silu, nn::Linear(kWidth, 1, generator)})) {
  }

  XTensor Energies(const Molecules& in) const {
    const XTensor centres = Range(kBells, in.positions.device(), kType) * 0.15;
    const XTensor bells = Exp(-10 * Power(in.Distances() - centres, 2));
    return ReduceSum(of_atom(ReduceSum(of_pair(bells), in.pairs.bags, {.mask = in.are_others})),
                     in.atoms);
  }

  nn::Sequential of_pair, of_atom;
};

XTensor Loss(const Field& field, const Molecules& in) {
  const XTensor energies = field.Energies(in);
  const XTensor forces = -Gradients(ReduceSum(energies), {in.positions}, {.create_graph = true})[0];
  return nn::MeanSquaredError(forces, in.forces) +
         0.01 * nn::MeanSquaredError(energies, in.energies);
}

}  // namespace

int main(int argc, char** argv) try {
  const Device device = CudaDeviceCount() > 0 ? Device::Cuda() : Device::Cpu();
  Generator generator(1);
  const Molecules train(60, generator, device);
  const Molecules test(60, generator, device);
  const Field field(generator);
  field.CastTo(kType);
  field.MoveTo(device);
  if (argc > 1) {
    NamedTensors start = field.state();
    start.insert({{"lengths", Lengths(train.atoms, device)}, {"positions", train.positions}});
    SaveTensors(argv[1], start);
  }

  nn::Adam optimizer(field.parameters());
  const nn::CosineSchedule schedule{.learning_rate = 0.01, .steps = 400};
  std::cout << std::setprecision(8);
  for (int step = 0; step < schedule.steps; ++step) {
    const XTensor loss = Loss(field, train);
    Backward(loss);
    optimizer.set_learning_rate(schedule(step));
    optimizer.Step();
    optimizer.ClearGrad();
    if (step % 20 == 0) std::cout << "step " << step << ": loss " << loss.Item<double>() << '\n';
  }
  std::cout << "on other molecules, over the forces' mean square: "
            << (Loss(field, test) / ReduceMean(test.forces * test.forces)).Item<double>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
