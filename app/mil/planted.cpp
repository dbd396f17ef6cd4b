#include "mil/planted.h"

namespace sheaf::mil {

PlantedData PlantBags(int64_t bags, Generator& generator) {
  constexpr int64_t kFeatures = 32;
  constexpr int64_t kSmallestBag = 5;
  constexpr int64_t kLargestBag = 40;
  constexpr int64_t kMostKeys = 3;
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(generator() % (high - low + 1));
  };
  PlantedData planted;
  Indices bag_of;
  for (int64_t number = 0; number < bags; ++number) {
    const int64_t first = std::ssize(bag_of);
    bag_of.resize(first + between(kSmallestBag, kLargestBag), number);
    planted.is_key.resize(bag_of.size());
    for (int64_t keys = number % 2 == 1 ? between(1, kMostKeys) : 0; keys > 0; --keys)
      planted.is_key[between(first, std::ssize(bag_of) - 1)] = true;
    Bag& bag = planted.data.bags.emplace_back();
    bag.name = std::to_string(number);
    bag.labels = {std::to_string(number % 2)};
  }
  const int64_t instances = std::ssize(bag_of);
  const XTensor direction = Normal({kFeatures}, generator);
  const XTensor keys = Cast(FromVector(planted.is_key, {instances, 1}), DataType::Float32);
  SetTable(
      planted.data,
      Normal({instances, kFeatures}, generator) + keys * (5 * direction / ReduceNorm(direction)),
      bag_of);
  return planted;
}

}  // namespace sheaf::mil
