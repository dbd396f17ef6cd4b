#include <sheaf/sheaf.h>

int main() {
  using namespace sheaf;
  Generator generator(1);
  const XTensor x = Normal({6, 3}, generator);
  const Segments bags = Segments::FromLengths({2, 4});
  const XTensor labels = FromVector<float>({0, 1}, {2, 1});
  const nn::Linear layer(3, 1, generator);
  nn::AdamW optimizer(layer.parameters(), {.learning_rate = 0.1});
  XTensor loss;
  for (int step = 0; step < 200; ++step) {
    loss = nn::BinaryCrossEntropyWithLogits(layer(ReduceMax(x, bags)), labels);
    Backward(loss);
    optimizer.Step();
    optimizer.ClearGrad();
  }
  return loss.Item<float>() < 0.05F ? 0 : 1;
}
