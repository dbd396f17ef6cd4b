#pragma once

#include <vector>

namespace mil {

/// The share of bags whose logit is above 0 exactly if their label is 1.
double Accuracy(const std::vector<float>& logits, const std::vector<float>& labels);

/// The chance that a positive bag has a higher logit than a negative one; ties count half.
double Auc(const std::vector<float>& logits, const std::vector<float>& labels);

}  // namespace mil
