/* The processes that mpirun or srun has started, as a collective. All of the project's MPI is here.
 * MPI's default error handler stays in place: a rank that is lost ends the whole job. */
#pragma once

#include "base/collective.h"

struct world;

/* On the main thread. The collective may then be used from one other thread at a time. */
enum td_status world_open(int *argc, char ***argv, struct world **out, struct td_error *err);
struct collective *world_collective(struct world *world);

/* The CPUs that this rank may use, divided among the ranks that may use them too. */
int world_cpus(const struct world *world);

/* Waits for every rank. Accepts NULL. */
void world_close(struct world *world);
