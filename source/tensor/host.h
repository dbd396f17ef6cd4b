// How this process was started, and what it may use of its machine: in a container or a Slurm job,
// only a part.
#pragma once

#include <string>
#include <vector>

namespace sheaf {

/// One bound on what a process may use.
struct Limit {
  double amount = 0;  ///< Of cores or of bytes.
  std::string pool;   ///< The processes of a machine that have the same pool share the amount.
};

/// The cores of the affinity mask, and the quota of each control group above the process. `root`
/// stands for `/`.
std::vector<Limit> CoreLimits(const std::string& root = "");

/// The machine's memory, and the limit of each control group above the process.
std::vector<Limit> MemoryLimits(const std::string& root = "");

/// What mpirun, mpiexec or `srun --mpi` has told this process, which is known before MPI starts.
struct Launcher {
  int ranks = 1;         ///< How many it started: 1 without a launcher, and 0 if it does not say.
  std::string variable;  ///< The environment variable that gives that number.
};

/// Reads the launcher's environment variables.
Launcher FindLauncher();

}  // namespace sheaf
