/* Gaussian noise, with the same bits on every CPU. Any thread. */
#pragma once

#include "pipeline/options.h"

/* Adds the job's noise from the stream `key` to a scaled input. */
void noise_add(const struct pipeline_options *options, uint64_t key, float *values, size_t count);
