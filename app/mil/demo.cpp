#include "mil/demo.h"

#include <algorithm>

namespace sheaf::mil {

std::vector<Metric> RunDemo(const PlantedData& planted, const Recipe& recipe, Device device) {
  const Problem problem(planted.data, {Task{{"0", "1"}}});
  const Indices all = Count(planted.data.size());
  const int64_t split = planted.data.size() * 3 / 4;
  const Pipeline model =
      Train(problem, Count(split), DefaultVariant(recipe, problem.tasks).Of(recipe), {device});
  std::vector<double> hits;
  const auto check = [&](const Explanation& explanation) {
    const std::vector<float>& scores = explanation.scores[0].values;
    const int64_t top = explanation.table_rows[std::ranges::max_element(scores) - scores.begin()];
    if (problem.targets[0][explanation.bag] == 1) hits.push_back(planted.is_key[top]);
  };
  const Indices tested(all.begin() + split, all.end());
  std::vector<Metric> metrics =
      Scorer(problem.tasks[0],
             OutcomesOf(
                 problem, 0,
                 {0, tested, Predict(model, planted.data, tested, {device}, {.explain = check})}))
          .Measure();
  metrics.push_back({"top_instance_planted", Mean(hits)});
  return metrics;
}

}  // namespace sheaf::mil
