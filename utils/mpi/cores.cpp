#include "cores.h"

#include <sched.h>
#include <unistd.h>
#include <wick/internal/cgroup.h>
#include <wick/parallel.h>

#include <cstdlib>

#include "status.h"

namespace wick::distributed {
namespace {

/// Open MPI pins each of two ranks to one core, however many the host has, unless told otherwise.
bool is_bound_unasked() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  constexpr std::array choices{"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
                               "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile"};
  return is_set("OMPI_MCA_orte_bound_at_launch") && std::none_of(choices.begin(), choices.end(), is_set);
}

}  // namespace

void share_cores(MPI_Comm host, int ranks) {
  cpu_set_t cores{};
  if (is_bound_unasked() && sched_getaffinity(getppid(), sizeof cores, &cores) == 0)
    sched_setaffinity(0, sizeof cores, &cores);
  sched_getaffinity(0, sizeof cores, &cores);
  WICK_MPI(MPI_Allreduce, MPI_IN_PLACE, &cores, sizeof cores, MPI_BYTE, MPI_BOR, host);
  const int joint = std::min(CPU_COUNT(&cores), cgroup_core_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
  set_num_threads(std::clamp(joint / ranks, 1, usable_cores()));
}

}  // namespace wick::distributed
