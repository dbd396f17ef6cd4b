#include <sheaf/distributed.h>

#include "mil/launch/launch.h"
#include "sheaf/mil/base/error.h"

namespace sheaf::mil {
namespace {

class World final : public Ranks {
 public:
  World() {
    rank = group_.rank();
    size = group_.size();
  }

  sheaf::Device Gpu() const override { return group_.gpu(); }
  std::string GpuId() const override { return group_.gpu_id(); }

  sheaf::XTensor AllGather(const sheaf::XTensor& rows) const override {
    return sheaf::AllGather(rows, group_);
  }

  void AverageGradients(const std::vector<sheaf::XTensor>& parameters,
                        double weight) const override {
    sheaf::AverageGradients(parameters, group_, {.weight = weight});
  }

  void RequireSame(const std::string& what, const std::string& value) const override {
    try {
      sheaf::RequireSame(what, value, group_);
    } catch (const sheaf::Error& error) {
      throw InputError(error.what());
    }
  }

 private:
  sheaf::Group group_ = sheaf::Group::World();
};

}  // namespace

const Ranks& Launched() {
  static const World world;
  return world;
}

}  // namespace sheaf::mil
