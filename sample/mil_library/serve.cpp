// Serves the model that cross_validate saved, from four threads.
#include <sheaf/mil.h>

#include <future>
#include <iostream>

using namespace sheaf;

int main() try {
  const mil::Model model = mil::Model::Load("model.safetensors");
  SetThreadCount(1);  // Each request has a thread already.

  // A request has two bags, and the first row of the second is shifted.
  const auto serve = [&](int request) {
    Generator generator(request);
    const XTensor rows = Normal({20, model.width()}, generator);
    Slice(rows, 8, 9) += 2;
    return model.Predict(rows, Segments::FromLengths({8, 12}));
  };
  std::vector<std::future<XTensor>> answers(4);
  for (int request = 0; request < 4; ++request)
    answers[request] = std::async(std::launch::async, serve, request);

  // An answer has a row for each bag and a column for each class.
  for (std::future<XTensor>& answer : answers) {
    const std::vector<float> probabilities = answer.get().ToVector<float>();
    std::cout << model.tasks()[0].classes[1] << ' ' << probabilities[1] << ' ' << probabilities[3]
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
