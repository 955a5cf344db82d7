#pragma once

#include <wick/distributed.h>

/// What the MPI plug-in exports: it joins the job, and makes the group of all its ranks.
extern "C" WICK_API void wick_join_mpi_job(const wick::distributed::JobOptions& options,
                                           std::shared_ptr<wick::distributed::ProcessGroup>& group);
