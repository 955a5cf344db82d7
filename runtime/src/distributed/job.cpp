#include <wick/internal/mpi_interface.h>
#include <wick/internal/mutex.h>
#include <wick/internal/shared_library.h>

#include <cstdlib>
#include <mutex>

namespace wick::distributed {
namespace {

struct World {
  Mutex mutex;
  std::shared_ptr<ProcessGroup> alone = std::make_shared<ProcessGroup>();
  std::shared_ptr<ProcessGroup> job;
};

World& state() {
  static auto* const only = new World;
  return *only;
}

/// As Open MPI's mpirun, MPICH's and Slurm's srun announce it. A Slurm batch script has no step, and so one process.
long launched_ranks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* const value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return 1;
}

void* mpi_plugin(long ranks) {
  // MPI's own plug-ins may look for its symbols among the global ones.
  void* const plugin = dlopen(plugin_path("libwick_mpi.so", "WICK_MPI_PLUGIN").c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (plugin == nullptr)
    fail("this is one of {} ranks, but the MPI plug-in did not load ({}); build a shared Wick with -Dmpi=enabled",
         ranks, dlerror());
  return plugin;
}

}  // namespace

Job::Job(const JobOptions& options) {
  const long ranks = launched_ranks();
  if (ranks <= 1 || get_world_size() > 1) return;
  function_in<decltype(wick_join_mpi_job)>(mpi_plugin(ranks), "wick_join_mpi_job")(options, group_);
  check(
      group_->world_size() == ranks,
      "{} ranks were started, but MPI sees {}; use the mpirun of the MPI that Wick was built with, or srun --mpi=pmix",
      ranks, group_->world_size());
  const std::lock_guard lock(state().mutex);
  state().job = group_;
}

Job::~Job() {
  if (!group_) return;
  group_->leave(false);
  const std::lock_guard lock(state().mutex);
  state().job.reset();
}

std::shared_ptr<ProcessGroup> world() {
  const std::lock_guard lock(state().mutex);
  return state().job ? state().job : state().alone;
}

}  // namespace wick::distributed
