/* The shapes, algorithms and threads that convolutions are tried with. */
#pragma once

#include "tests/model/kernels/conv/trial.h"

extern struct pool *pools[3]; /* of 1, 2 and 9 threads: more threads cut the work more finely */

void start_pools(void);
void stop_pools(void);

enum { MOST_CHOICES = 4 };

/* Between them, every algorithm that can compute the layer. Returns how many. */
int list_choices(const struct trial *trial, struct conv_choice *choices);

struct dice {
    uint64_t key, throws;
};

int roll(struct dice *dice, int low, int high);
/* With a `square_kernel` of 0, any kernel and stride. */
struct trial_shape random_shape(uint64_t seed, int square_kernel);
struct trial_shape random_pooled_shape(uint64_t seed);
/* Any dilation, and any padding: also so much that some outputs meet no input. */
void spread_out(struct trial_shape *s, struct dice *dice);

/* Each has several of something that small shapes have one of. */
extern const struct trial_shape large_shapes[];
extern const size_t large_shape_count;

/* These fail unless the bits are the same on any threads, and for the last example by itself. */
void check_threads(struct trial *trial, struct conv_choice choice);
void check_last_example(struct trial *trial, struct conv_choice choice);
