#include "mil/launch/launch.h"
#include "sheaf/mil/base/text.h"

namespace sheaf::mil {

const Ranks& Launched() {
  const sheaf::Launcher launcher = sheaf::FindLauncher();
  if (launcher.ranks <= 1) return Alone();
  throw std::runtime_error(
      Text("this sheaf-mil was built without MPI, so each of the ", launcher.ranks,
           " ranks would do the whole job; build it with SHEAF_MPI, or if the ranks have jobs of "
           "their own, set ",
           launcher.variable, "=1"));
}

}  // namespace sheaf::mil
