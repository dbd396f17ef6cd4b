#include <sheaf/distributed.h>

int main() {
  const sheaf::Group world = sheaf::Group::World();
  return static_cast<int>(AllReduce(sheaf::Ones({}), world).Item<float>()) == world.size() ? 0 : 1;
}
