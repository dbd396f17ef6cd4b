// A first network: fits a curve to noisy points.
#include <sheaf/sheaf.h>

#include <iostream>

int main() try {
  using namespace sheaf;
  Generator generator(1);
  const XTensor x = Uniform({256, 1}, generator) * 6 - 3;
  const XTensor y = Sin(x) + 0.1 * Normal({256, 1}, generator);

  const nn::Sequential model{nn::Linear(1, 32, generator), Tanh, nn::Linear(32, 1, generator)};
  nn::Adam optimizer(model.parameters(), {.learning_rate = 0.02});
  for (int step = 0; step <= 500; ++step) {
    const XTensor loss = nn::MeanSquaredError(model(x), y);
    Backward(loss);
    optimizer.Step();
    optimizer.ClearGrad();
    if (step % 100 == 0) std::cout << "step " << step << ": loss " << loss.Item<float>() << '\n';
  }

  const NoGrad no_grad;
  const XTensor points = FromVector<float>({-2, 0, 1}, {3, 1});
  std::cout << "x, sin x and the model:\n"
            << Concatenate({points, Sin(points), model(points)}, 1) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
