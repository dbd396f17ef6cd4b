// from_file MODEL FILE: predicts the bags of a table, an ARFF file or a folder.
#include <sheaf/mil_read.h>

#include <iostream>

using namespace sheaf;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: from_file MODEL FILE");
  const mil::Predictions predictions = mil::Model::Load(argv[1]).Predict(mil::Open(argv[2]));
  for (int64_t bag = 0; bag < std::ssize(predictions.names); ++bag) {
    std::cout << predictions.names[bag];
    for (const double value : Slice(predictions.values, bag, bag + 1).ToVector<double>())
      std::cout << ' ' << value;
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
