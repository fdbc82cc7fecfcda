/* What a job says about its data, as plain values. Strings are borrowed, and NULL when unset. */
#pragma once

#include <stdint.h>

#include "base/measures.h"
#include "base/shape.h"
#include "pipeline/codec/samples.h"

enum split { SPLIT_TRAIN, SPLIT_VALIDATION, SPLIT_TEST, SPLIT_COUNT };

static inline const char *split_name(enum split split)
{
    return split == SPLIT_TRAIN ? "train" : split == SPLIT_VALIDATION ? "validation" : "test";
}

enum on_error { ON_ERROR_STOP, ON_ERROR_SKIP };
enum split_by { SPLIT_BY_NAME, SPLIT_BY_CONTENT };
enum decimal_mark { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA };

struct table_style {
    bool headerless;
    enum decimal_mark decimal_mark;
};

struct data_options {
    const char *sources[SPLIT_COUNT], *targets[SPLIT_COUNT]; /* absolute paths or globs */
    const char *pair, *label_pattern, *group;
    double test_fraction, validation_fraction;
    enum split_by split_by;
    enum on_error on_error;
    struct table_style tables;
    bool pages_are_channels, fill_nodata;
};

/* As a source of its own, or as a share of `train`. */
static inline bool data_has_split(const struct data_options *data, enum split split)
{
    double fraction = split == SPLIT_TEST ? data->test_fraction : data->validation_fraction;
    return data->sources[split] ||
           (split != SPLIT_TRAIN && fraction > 0 && data->sources[SPLIT_TRAIN]);
}

static inline bool data_is_divided(const struct data_options *data)
{
    return data->test_fraction > 0 || data->validation_fraction > 0;
}

enum { MAX_CHANNEL_VALUES = 256 };

/* `mean` or `stddev`. */
struct channel_values {
    int count;      /* 0 when unset, 1 for all channels, else one per channel */
    bool automatic; /* `auto`: count is 0 until a survey has filled the values */
    float values[MAX_CHANNEL_VALUES];
};

struct value_range {
    double low, high;
};

/* Pictures state their own type, which need not be `raw_type`. */
struct found_type {
    bool known;
    enum sample_type type;
};

struct tensor_options {
    const char *feature;
    struct shape shape;
    int sample_rate; /* 0 unless it is sound */
    bool resample;
    enum sample_type raw_type;
    double full_scale; /* 0 when unset */
    struct value_range range;
    struct channel_values mean, stddev;
    struct found_type found; /* no part of the job */
};

/* The type of the training data's samples, as far as it is known. */
static inline enum sample_type tensor_type(const struct tensor_options *tensor)
{
    return tensor->found.known ? tensor->found.type : tensor->raw_type;
}

enum fit { FIT_EXACT, FIT_RESIZE, FIT_CROP, FIT_PAD, FIT_CENTER_CROP };
enum normalize { NORMALIZE_NONE, NORMALIZE_PERCENTILE };
enum flip { FLIP_NONE, FLIP_HORIZONTAL, FLIP_VERTICAL, FLIP_BOTH };

enum { MAX_BLUR_PIXELS = 10 };

struct augment_options {
    enum flip flip;
    bool rotate90;
    int shift;
    double rotate, zoom;                     /* degrees, and a fraction */
    double brightness, contrast, saturation; /* fractions */
    bool recolor_target;
    double blur, noise; /* deviations */
    int shrink;         /* a factor, if above 1 */
    double blind_spot;  /* a share of the pixels */
    bool pixel_pairs;
};

/* What stands for each class in a mask. A value that is no colour is there three times. */
struct pixel_values {
    int count;
    bool colours;
    uint16_t values[MAX_MASK_CLASSES][3];
};

/* What else a mask's file shows of how to write one like it. */
struct target_style {
    int top;                /* two classes are 0 and this; or 0 */
    bool deep;              /* 16 bits */
    struct palette palette; /* of no colours if it has none */
};

/* A row for each file in pipeline/target, under the name that job files use. */
#define TARGET_KINDS(KIND)                                                                         \
    KIND(TARGET_CLASS, class)                                                                      \
    KIND(TARGET_VALUES, values) KIND(TARGET_LABELS, labels) KIND(TARGET_MASK, mask)
#define TARGET_CONSTANT(constant, name) constant,
enum target_kind { TARGET_KINDS(TARGET_CONSTANT) };

/* What `balance` comes to for some data. */
struct thinning {
    const float *chances; /* for each class, that a pass takes an example; NULL for no thinning */
    int classes;
    double share; /* of all examples that a pass then takes, on average */
};

struct pipeline_options {
    struct data_options data;

    struct tensor_options input;
    enum fit fit;
    enum normalize normalize;
    const char *categories; /* COLUMN=WORD, for each input that stands for a word in a table */
    int crops;              /* examples per record in training; at least 1 */

    struct tensor_options target; /* with the input's values where the job gives none */
    enum target_kind target_kind;
    int classes; /* 0 for `values`, and only then */
    bool fold_class_names;
    bool target_is_input;
    bool trim; /* pairs, until the target is a whole multiple of the input */
    bool clip; /* results, at the target's `full_scale` */
    struct pixel_values mask_values, ignore;
    struct target_style target_style; /* of the training data; no part of the job */

    struct augment_options augment;

    int batch_size;
    int64_t num_epochs; /* 0 for no limit */
    int num_threads;
    int capacity, min_after_dequeue;
    bool shuffle, allow_smaller_final_batch;
    double balance;
    struct thinning thinning; /* once a survey has counted the classes; it outlives a pipeline */
    uint64_t seed;
};

/* How many times smaller an input is than the picture that it is made from. */
static inline int augment_reduction(const struct augment_options *augment)
{
    return augment->pixel_pairs ? 2 : augment->shrink > 1 ? augment->shrink : 1;
}

/* Whether it makes inputs and targets out of single pictures, in the place of real pairs. */
static inline bool augment_makes_pairs(const struct augment_options *augment)
{
    return augment_reduction(augment) > 1 || augment->blind_spot > 0;
}

static inline struct shape shape_before_shrinking(const struct pipeline_options *options)
{
    struct shape shape = options->input.shape;
    int times = augment_reduction(&options->augment);
    if (shape_size(shape) <= (size_t)(INT32_MAX / times / times)) {
        shape.height *= times;
        shape.width *= times;
    }
    return shape;
}

/* With `source = input`. */
static inline struct shape shape_of_own_target(const struct pipeline_options *options)
{
    return options->augment.pixel_pairs ? options->input.shape : shape_before_shrinking(options);
}

/* The options for importing and cutting: an input that is reduced is stored at its full size. */
static inline struct pipeline_options options_as_stored(const struct pipeline_options *options)
{
    struct pipeline_options stored = *options;
    stored.input.shape = shape_before_shrinking(options);
    return stored;
}
