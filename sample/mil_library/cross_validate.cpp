// Cross-validates bags in memory, and then saves a model of them all.
#include <sheaf/mil.h>

#include <iostream>

using namespace sheaf;

int main() try {
  // 120 bags of noise. In every second one, the first row is shifted.
  Generator generator(1);
  std::vector<XTensor> bags;
  std::vector<std::string> classes;
  for (int bag = 0; bag < 120; ++bag) {
    bags.push_back(Normal({5 + bag % 11, 16}, generator));
    classes.emplace_back(bag % 2 == 1 ? "tumour" : "normal");
    if (bag % 2 == 1) Slice(bags.back(), 0, 1) += 1.5;
  }
  const mil::Dataset data(bags, {mil::Label::Classes(classes)});

  const mil::TrainOptions options{.hidden = {32, 16}};
  const mil::RunOptions run{
      .on_notice = [](const mil::Notice& notice) { std::cerr << notice.message << '\n'; }};
  const mil::CrossValidation result = mil::CrossValidate(data, options, {.folds = 5}, run);
  for (const mil::Estimate& score : result.scores())
    std::cout << score.name << ' ' << score.mean << ", " << score.low << " to " << score.high
              << '\n';
  result.SaveReport("report.html");

  mil::Train(data, options, run).Save("model.safetensors");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
