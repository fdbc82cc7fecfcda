#include "session/kept_features.h"

#include "pipeline/augment.h"

/* Below this, fetching a feature from memory is little cheaper than computing it. */
enum { LEAST_MULTIPLY_ADDS_PER_FEATURE = 64 };

static bool examples_repeat(const struct pipeline_options *options, enum pipeline_mode mode)
{
    if (options->augment.noise > 0 || options->augment.blind_spot > 0)
        return false;
    return mode == PIPELINE_EVALUATE || (options->num_epochs != 1 && options->fit != FIT_CROP &&
                                         !augment_changes_pixels(&options->augment));
}

static void make(void *network, const float *inputs, int rows, float *const *features)
{
    network_make_features(network, inputs, rows, features);
}

enum td_status kept_features_create(struct network *network, const struct pipeline_options *options,
                                    enum pipeline_mode mode, size_t limit_bytes,
                                    struct feature_cache **out, struct td_error *err)
{
    struct network_features features = network_features(network);
    struct feature_maker maker = {features.count, features.needs_inputs, make, network};
    /* A batch of them is needed beside those that are kept. */
    bool fits = features.count * sizeof(float) * (size_t)options->batch_size <= limit_bytes;
    bool pays = features.count > 0 &&
                features.multiply_adds >= (double)features.count * LEAST_MULTIPLY_ADDS_PER_FEATURE;
    *out = NULL;
    if (!fits || !pays || !examples_repeat(options, mode))
        return TD_OK;
    return feature_cache_create(maker, options, limit_bytes, out, err);
}
