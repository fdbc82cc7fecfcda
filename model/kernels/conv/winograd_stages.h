/* Winograd's algorithm (winograd.h) for a batch that has too few parts for the threads.
 *
 * winograd_run takes a part from transform to transform in one core's cache. Here each of the three
 * stages is a loop of its own, and the spectra of the whole batch lie in shared scratch. The
 * products can then be cut by point, and no task repeats another's work. The sums are the same, in
 * the same order, and so are the bits. */
#pragma once

#include "model/kernels/conv/winograd.h"

/* Fills `stages` and adds to `shared_bytes`, if that pays with so many threads. */
void winograd_plan_stages(struct winograd_plan *plan, int max_batch, int threads);
/* `beside` runs with the first stage, which does not read the filter. */
void winograd_run_stages(const struct winograd_plan *plan, const struct conv_team *team,
                         const struct winograd_pass *pass, struct pool_loop beside);
