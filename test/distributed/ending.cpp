// A program whose last rank ends in the way that the argument names, while the others go on.
#include <mpi.h>
#include <sheaf/distributed.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

int main(int argc, char** argv) try {
  const std::string way = argc > 1 ? argv[1] : "";
  if (way == "own-mpi") MPI_Init(&argc, &argv);
  const sheaf::Group world = sheaf::Group::World();
  const bool is_last = world.rank() == world.size() - 1;
  if (way == "early" && is_last) return 0;
  if (way == "failure" && is_last) return 7;
  if (way == "failure") sleep(600);
  if (way == "child" && is_last) {
    if (fork() == 0) return 7;
    wait(nullptr);
  }
  std::cout << "sum " << AllReduce(sheaf::Ones({}), world).Item<float>() << '\n';
  if (way == "own-mpi") MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
}
