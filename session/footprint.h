/* The memory that training a job takes, known before any of it is allocated. */
#pragma once

#include "model/network.h"
#include "pipeline/options.h"

/* An upper estimate: the variables and a copy for saving, the network's buffers and the queue.
 * TD_BAD_JOB, with `*bytes` set, if that is more than the process may use. */
enum td_status footprint_check(const struct network_request *network,
                               const struct pipeline_options *data, double *bytes,
                               struct td_error *err);
