#include "mil/metrics.h"

#include <algorithm>

namespace mil {

double Accuracy(const std::vector<float>& logits, const std::vector<float>& labels) {
  double right = 0;
  for (size_t i = 0; i < labels.size(); ++i) right += (logits[i] > 0) == (labels[i] == 1);
  return right / static_cast<double>(labels.size());
}

double Auc(const std::vector<float>& logits, const std::vector<float>& labels) {
  std::vector<float> positives;
  std::vector<float> negatives;
  for (size_t i = 0; i < labels.size(); ++i)
    (labels[i] == 1 ? positives : negatives).push_back(logits[i]);
  std::sort(negatives.begin(), negatives.end());
  double wins = 0;
  for (const float logit : positives) {
    const auto [first, last] = std::equal_range(negatives.begin(), negatives.end(), logit);
    wins += static_cast<double>(first - negatives.begin()) + static_cast<double>(last - first) / 2;
  }
  return wins / static_cast<double>(positives.size() * negatives.size());
}

}  // namespace mil
