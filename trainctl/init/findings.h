/* What a look at a source has found: facts only, from which a job is then chosen.
 * Every example is counted and measured; only a sample of them is decoded. */
#pragma once

#include "pipeline/import/source_reader.h"
#include "trainctl/init/masks.h"
#include "trainctl/init/symmetry.h"
#include "trainctl/init/thumbnails.h"

#define LOOKING "Looking at the data"

enum { MAX_CLASSES = 100000, MAX_ENLARGEMENT = 8 };

/* The values of test_fraction that are weighed. */
enum { FRACTION_COUNT = 10 };

static inline double fraction_at(int index)
{
    return (index + 1) / 20.0;
}

/* What is learned. */
enum task {
    TASK_CLASSIFY,
    TASK_MAP,     /* to targets that the data holds */
    TASK_DENOISE, /* there are no targets */
    TASK_LABEL,   /* with any number of classes */
    TASK_SEGMENT, /* known only after the look, during which it is TASK_MAP */
};

/* What --task says. */
enum goal { GOAL_UNSAID, GOAL_CLASSIFY, GOAL_RESTORE, GOAL_REGRESS, GOAL_MULTILABEL, GOAL_SEGMENT };

/* The options of `init`; NULL where they were not given. */
struct asked {
    enum goal goal;
    const char *targets, *label, *labels, *label_pattern, *group, *model, *ignore;
    int scale; /* or 0 */
    bool noisy;
    struct table_style tables;
    bool header_given;
    double minutes;
};

/* Whether a picture's target is a class or numbers, so that no other picture is one. */
static inline bool asks_for_labels(const struct asked *asked)
{
    return asked->goal == GOAL_CLASSIFY || asked->goal == GOAL_REGRESS ||
           asked->goal == GOAL_MULTILABEL || asked->label || asked->labels || asked->label_pattern;
}

enum medium { MEDIUM_PICTURE, MEDIUM_SOUND, MEDIUM_NUMBERS };

/* The inputs or the targets. */
struct side {
    enum medium medium;
    const char *feature;     /* or NULL, where the source has none */
    struct buffer columns;   /* behind `feature`, in a table */
    bool encoded;            /* as pictures or sounds */
    bool raw;                /* bytes of a record, whose type the job must state */
    struct appearance guess; /* how to read what does not describe itself */
    bool rigid;              /* nothing states its shape, so the job cannot ask for another */

    int64_t count;
    unsigned types; /* 1 << each sample type met */
    struct shape least, most;
    double heights, widths; /* summed */

    double values, sum, squares, lowest, highest; /* of the sample */
    double contrasts, contrast_sum,
        contrast_squares; /* the logarithm of each example's deviation */
    /* Of its pictures: all, those with a 2nd or 4th channel that varies, and those in which nothing
     * else does. */
    int sampled, with_extra_channel, only_in_extra_channel;
    struct nodata nodata; /* of the last file that declares any */
    bool channel_pages;
};

/* A class's training examples; without classes, all of them. */
struct tally {
    int64_t count;
    int64_t held_out[FRACTION_COUNT];
    int64_t held_out_by_name[FRACTION_COUNT]; /* of files, as with split_by = name */
    int sampled;
    double sampled_values;
};

struct place {
    const char *inputs, *targets; /* absolute, or NULL */
};

/* Set `asked` and `progress`, and zero the rest. */
struct findings {
    struct asked asked;
    const char *data; /* absolute */
    struct place places[SPLIT_COUNT];
    const char *pair, *label_pattern;
    enum split_by split_by;
    struct table_style tables;
    struct buffer categories; /* the job's list */

    enum source_kind kind;
    enum task task;
    struct side input, target;
    bool one_hot;
    int output_classes; /* of labels or masks, which have no tallies by class */
    struct mask_readings mask_readings;
    struct mask_facts masks;
    struct tally all;
    int64_t validation_count;
    struct buffer tallies;    /* [classes] of struct tally */
    const char **class_names; /* [classes], or NULL */
    int64_t label_changes;    /* from one training example to the next */
    struct buffer lots;       /* a double for each training file */
    int last_label;
    struct symmetry symmetry;
    struct thumbnails thumbnails;
    double decode_seconds; /* that the sample took */

    /* Pairs by how many times larger the target is; 0 for no whole number of times. */
    int64_t enlargements[MAX_ENLARGEMENT + 1];
    int64_t trimmed;      /* pairs that count there only as `trim` leaves them */
    struct buffer sounds; /* a struct sighting for each */
    int sample_rate;      /* the commonest */

    int64_t bad_items;
    struct td_error first_problem;
    struct buffer notes;    /* sentences for the user, each ended by a NUL */
    struct buffer warnings; /* the same, where the data could be read in another way */
    const struct progress *progress;
    struct arena arena;
};

struct sighting {
    enum split split;
    int label;
    int pages;
    double lot, lot_by_name;
    struct appearance input, target;
    struct nodata input_nodata, target_nodata;
};

int findings_classes(const struct findings *findings);
struct tally *findings_class(const struct findings *findings, int label);
/* Makes sure that there are at least so many classes. */
enum td_status findings_need_classes(struct findings *findings, int classes, struct td_error *err);

/* For these three, the class must exist. */
void findings_count(struct findings *findings, const struct sighting *sighting);
/* Whether the sample still lacks examples of its class. */
bool findings_want_values(const struct findings *findings, const struct sighting *sighting);
/* `target` may have no data. It may take that of `input`. */
void findings_add_values(struct findings *findings, const struct sighting *sighting,
                         struct samples *input, const struct samples *target);

/* Once all are counted: picks the sample rate, and measures the sounds as they are at that rate. */
enum td_status findings_settle_rate(struct findings *findings, struct td_error *err);

void findings_note(struct findings *findings, const char *format, ...) TD_PRINTF(2, 3);
void findings_warn(struct findings *findings, const char *format, ...) TD_PRINTF(2, 3);
void findings_free(struct findings *findings);

/* The commonest. */
int findings_enlargement(const struct findings *findings);
/* Whether some examples cannot be read, or differ so from the rest that one job cannot take all. */
bool findings_have_misfits(const struct findings *findings);

/* Of `count` numbers, from their sum and that of their squares. */
double deviation_of(double count, double sum, double squares);
double side_mean(const struct side *side);
double side_deviation(const struct side *side);
/* The deviation of the logarithm of the examples' own deviations. */
double side_contrast_spread(const struct side *side);
/* The mean height and width, and the most channels. */
struct shape side_typical_shape(const struct side *side);
bool side_has_one_size(const struct side *side);
/* SAMPLE_TYPE_COUNT if there are several. */
enum sample_type side_type(const struct side *side);
