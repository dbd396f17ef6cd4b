// A program whose last rank ends in the way that the argument names, while the others go on.
#include <mpi.h>
#include <sheaf/distributed.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <set>

#include "sheaf/distributed/watchdog.h"

namespace {

/// The descriptors of this process's IPv4 connections.
std::set<int> Connections() {
  std::set<int> found;
  for (int descriptor = 0; descriptor < 4096; ++descriptor) {
    sockaddr peer = {};
    socklen_t size = sizeof peer;
    if (getpeername(descriptor, &peer, &size) == 0 && peer.sa_family == AF_INET)
      found.insert(descriptor);
  }
  return found;
}

/// Exchanges through NCCL. If `cuts`, this rank closes its own connections of NCCL in between.
void ExchangeTwice(const sheaf::Group& world, bool cuts) {
  AllReduce(sheaf::Ones({64}), world).ToVector<float>();
  const std::set<int> of_mpi = Connections();
  const auto exchange = [&] {
    AllReduce(sheaf::Ones({1 << 20}, world.gpu()), world).ToVector<float>();
  };
  exchange();
  sheaf::RequireSame("the first exchange", "done", world);
  for (const int descriptor : Connections()) {
    if (cuts && !of_mpi.contains(descriptor)) shutdown(descriptor, SHUT_RDWR);
  }
  exchange();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string way = argc > 1 ? argv[1] : "";
  if (way == "own-mpi") MPI_Init(&argc, &argv);
  const sheaf::Group world = sheaf::Group::World();
  const bool is_last = world.rank() == world.size() - 1;
  if (way == "early" && is_last) return 0;
  if (way == "failure" && is_last) return 7;
  if (way == "failure") sleep(600);
  if (way == "cut") ExchangeTwice(world, is_last);
  if (way == "watched") {
    int asked = 0;
    const sheaf::detail::Watchdog watchdog(
        world.rank(), [&] { return is_last && ++asked == 3 ? "no link" : ""; });
    sleep(600);
  }
  if (way == "child" && is_last) {
    if (fork() == 0) return 7;
    wait(nullptr);
  }
  std::cout << "sum " << AllReduce(sheaf::Ones({}), world).Item<float>() << '\n';
  if (way == "own-mpi") MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
}
