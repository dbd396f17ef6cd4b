#include "mil/score/demo.h"

#include <algorithm>

namespace mil {

std::vector<Metric> RunDemo(const PlantedData& planted, const Recipe& recipe,
                            sheaf::Device device) {
  const Problem problem(planted.data, {{"0", "1"}});
  const Indices all = Count(planted.data.size());
  const int64_t split = planted.data.size() * 3 / 4;
  const Model model = Train(problem, Count(split), recipe, device);
  std::vector<double> hits;
  const auto check = [&](const std::vector<InstanceScore>& instances) {
    const InstanceScore& top = *std::ranges::max_element(instances, {}, &InstanceScore::score);
    if (problem.targets[top.bag] == 1) hits.push_back(planted.is_key[top.table_row]);
  };
  std::vector<Metric> metrics =
      Measure(problem.task,
              {Predict(model, planted.data, {all.begin() + split, all.end()}, {.explain = check}),
               {problem.targets.begin() + split, problem.targets.end()}});
  metrics.push_back({"top_instance_planted", Mean(hits)});
  return metrics;
}

}  // namespace mil
