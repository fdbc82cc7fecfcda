/* Whether the job starts from a pretrained network, from which, and how much of it is trained. */
#include <stdlib.h>
#include <strings.h>

#include "base/files.h"
#include "base/system.h"
#include "config/path.h"
#include "trainctl/command.h"
#include "trainctl/hub/obtain.h"
#include "trainctl/init/choose.h"
#include "trainctl/init/trial.h"

static const char QUICK_MODEL[] = "timm/convnext_atto.d2_in1k";
static const char STRONG_MODEL[] = "timm/convnext_tiny.in12k_ft_in1k";
static const double STRONG_COST = 7; /* its time, over that of the quick one */

/* Features that sort this share of the thumbnails rightly gain little from training, and with few
 * examples they lose. */
static const double GOOD_SEPARATION = 0.85;
static const double TRAINING_COST = 3.2; /* the time of a step, over that of its forward pass */

enum {
    MOST_CHANNELS = 4,
    USUAL_SIDE = 224,
    LEAST_SIDE = 128,
    MOST_SIDE = 384,
    SIDE_UNIT = 32,
    /* Examples that training must get through: to be of any use, and to be worth a large picture.
     */
    LEAST_EXAMPLES = 1600,
    ENOUGH_EXAMPLES = 6000,
    AMPLE_PASSES = 20,
};

/* The backbone on the thumbnails. */
struct probe {
    double separation;
    double pixel_seconds; /* of a forward pass */
};

static enum td_status fetch(struct recipe *recipe, const char *name, struct backbone *out,
                            struct td_error *err)
{
    struct model_config config;
    enum td_status st = model_obtain(name, progress_bar(), &config, err);
    progress_bar_clear();
    TD_TRY(st);
    char path[PATH_MAX];
    TD_TRY(path_resolve(".", name, false, path, err));
    out->model = path_exists(name) ? recipe_format(recipe, "%s", path) : name;
    out->config = config;
    return TD_OK;
}

static void write_probe(struct recipe *recipe, const char *model, int batch_size)
{
    recipe_set(recipe, SECTION_DATA, "train", "thumbnails", NULL);
    recipe_set(
        recipe, SECTION_INPUT, "shape",
        recipe_format(recipe, "%dx%dx%d", THUMBNAIL_SIDE, THUMBNAIL_SIDE, THUMBNAIL_CHANNELS),
        NULL);
    recipe_set(recipe, SECTION_TARGET, "classes", "2", NULL);
    recipe_set_number(recipe, SECTION_PIPELINE, "batch_size", batch_size, NULL);
    build_on_frozen_backbone(recipe, model, 2);
}

/* Without thumbnails, blank pictures show the speed. */
static enum td_status run_probe(const struct findings *findings, struct trial *trial,
                                struct probe *out, struct td_error *err)
{
    enum { MOST_BATCH = 8, VALUES = THUMBNAIL_SIDE * THUMBNAIL_SIDE * THUMBNAIL_CHANNELS };
    const struct thumbnails *thumbnails = &findings->thumbnails;
    int count = thumbnails->count > 2 * MOST_BATCH ? thumbnails->count : 2 * MOST_BATCH;
    size_t width = network_features(trial->network).count;
    float *features = calloc((size_t)count * width, sizeof *features);
    float *inputs = calloc((size_t)MOST_BATCH * VALUES, sizeof *inputs);
    double mean = side_mean(&findings->input), deviation = side_deviation(&findings->input);
    double seconds = 0;
    enum td_status st = features && inputs ? TD_OK : td_no_memory(err);
    for (int first = 0; st == TD_OK && first < count; first += MOST_BATCH) {
        int size = count - first < MOST_BATCH ? count - first : MOST_BATCH;
        float *rows[MOST_BATCH];
        for (int i = 0; i < size; i++) {
            rows[i] = features + (size_t)(first + i) * width;
            for (int k = 0; first + i < thumbnails->count && k < VALUES; k++) {
                double value = sample_get(&thumbnails->items[first + i].picture, (size_t)k);
                inputs[i * VALUES + k] = (float)((value - mean) / fmax(deviation, 1e-30));
            }
        }
        double start = monotonic_seconds();
        network_make_features(trial->network, inputs, size, rows);
        seconds += first > 0 ? monotonic_seconds() - start : 0;
        if (!progress_update(findings->progress, "Trying the pretrained model",
                             (uint64_t)first + (uint64_t)size, (uint64_t)count))
            st = TD_CANCELLED;
    }
    progress_bar_clear();
    out->pixel_seconds = seconds / (count - MOST_BATCH) / (THUMBNAIL_SIDE * THUMBNAIL_SIDE);
    if (st == TD_OK)
        st = thumbnails_separation(thumbnails, features, width, &out->separation, err);
    free(features);
    free(inputs);
    return st;
}

static enum td_status probe_backbone(const struct choices *choices, struct probe *out,
                                     struct td_error *err)
{
    struct recipe recipe = {0};
    struct trial trial = {0};
    write_probe(&recipe, choices->backbone.model, 8);
    enum td_status st = trial_open(&trial, &recipe, false, err);
    if (st == TD_OK)
        st = run_probe(choices->findings, &trial, out, err);
    trial_close(&trial);
    recipe_free(&recipe);
    return st;
}

/* A backbone shrinks a picture 32 times, so a small one is enlarged. */
static int usual_side(const struct choices *choices, double whole)
{
    double side = choices->design == DESIGN_INSPECTOR ? inspected_side(choices) : USUAL_SIDE;
    return SIDE_UNIT * (int)ceil(fmin(side, 2 * whole) / SIDE_UNIT);
}

/* Smaller where time is short. With time to spare, faults get to keep more of their pixels. */
static int side_for_training(const struct choices *choices, double whole, double pixels)
{
    double examples = (double)choices->findings->all.count;
    int side = usual_side(choices, whole);
    while (side > LEAST_SIDE &&
           pixels / side / side < fmin(ENOUGH_EXAMPLES, AMPLE_PASSES * examples))
        side -= SIDE_UNIT;
    for (int next = side + SIDE_UNIT;
         choices->design == DESIGN_INSPECTOR && next <= fmin(whole, MOST_SIDE) &&
         pixels / next / next >= fmax(2 * ENOUGH_EXAMPLES, AMPLE_PASSES * examples);
         next += SIDE_UNIT)
        side = next;
    return side;
}

/* Keeps the quick model if the strong one cannot be had. */
static enum td_status try_strong_model(struct choices *choices, struct td_error *err)
{
    enum td_status st = fetch(choices->recipe, STRONG_MODEL, &choices->backbone, err);
    if (st != TD_OK && st != TD_CANCELLED)
        findings_note(choices->findings, "A stronger model would suit, but: %s.", err->message);
    return st == TD_CANCELLED ? st : TD_OK;
}

static enum td_status fit_to_time(struct choices *choices, struct probe probe, struct td_error *err)
{
    const struct findings *findings = choices->findings;
    struct backbone *backbone = &choices->backbone;
    struct shape typical = side_typical_shape(&findings->input);
    double whole = sqrt((double)typical.height * typical.width);
    double examples = (double)findings->all.count;
    /* What the time allows, in pixels and in pictures of the usual size. */
    double pixels = seconds_to_compute(choices) / probe.pixel_seconds;
    int side = usual_side(choices, whole);
    double forward = pixels / side / side, trained = forward / TRAINING_COST;
    double frozen_passes = forward / (double)findings->input.count;

    bool may_choose = !findings->asked.model;
    bool trains_strong = trained / STRONG_COST >= fmax(ENOUGH_EXAMPLES, AMPLE_PASSES * examples);
    bool separates = probe.separation >= GOOD_SEPARATION;
    bool strong_pass = may_choose && frozen_passes >= STRONG_COST;
    bool hurried = pixels / TRAINING_COST / LEAST_SIDE / LEAST_SIDE < LEAST_EXAMPLES;
    backbone->frozen =
        choices->few_each || (separates ? examples < 1000 || (strong_pass && !trains_strong)
                                        : hurried && frozen_passes >= 1);
    bool strong = may_choose && (backbone->frozen ? strong_pass : trains_strong);
    if (strong)
        TD_TRY(try_strong_model(choices, err));
    pixels /= backbone->model == STRONG_MODEL ? STRONG_COST : 1;
    backbone->side = side;
    if (!backbone->frozen)
        backbone->side = side_for_training(choices, whole, pixels / TRAINING_COST);
    while (backbone->frozen && backbone->side > LEAST_SIDE &&
           pixels / backbone->side / backbone->side < (double)findings->input.count)
        backbone->side -= SIDE_UNIT;
    backbone->why = !backbone->frozen   ? NULL
                    : separates         ? "its features already tell these classes apart"
                    : choices->few_each ? "there are too few pictures of each class to train it"
                                        : "there is no time to train it; see init's --minutes";
    return TD_OK;
}

/* A decoder joins maps that must be whole halves of each other. */
static bool strides_fit(const struct choices *choices)
{
    const struct side *input = &choices->findings->input;
    struct shape shape = side_typical_shape(input);
    if (!design_of(choices)->gives_pictures)
        return true;
    if (input->rigid)
        return shape.height % BACKBONE_STRIDE == 0 && shape.width % BACKBONE_STRIDE == 0;
    return shape.height >= 2 * BACKBONE_STRIDE && shape.width >= 2 * BACKBONE_STRIDE;
}

enum td_status choose_backbone(struct choices *choices, struct td_error *err)
{
    struct findings *findings = choices->findings;
    const char *asked = findings->asked.model;
    struct shape typical = side_typical_shape(&findings->input);
    bool possible = findings->input.medium == MEDIUM_PICTURE && design_of(choices)->on_backbone &&
                    strides_fit(choices) && typical.channels <= MOST_CHANNELS;
    bool tiny = (int64_t)typical.height * typical.width <= SMALL_SIDE * SMALL_SIDE;
    if (asked ? strcasecmp(asked, "none") == 0 : !possible || tiny)
        return TD_OK;
    if (!possible)
        return td_fail(err, TD_BAD_USAGE,
                       "--model has no use: a pretrained model learns classes, numbers or masks "
                       "from pictures of 1 to %d channels, and masks from 64x64 up",
                       MOST_CHANNELS);

    enum td_status st =
        fetch(choices->recipe, asked ? asked : QUICK_MODEL, &choices->backbone, err);
    if (st != TD_OK && st != TD_CANCELLED && !asked) {
        findings_warn(findings,
                      "this job trains from scratch, which gives a much weaker model: %s. Run init "
                      "again with a network, or name a model's folder with --model",
                      err->message);
        return TD_OK;
    }
    if (st != TD_OK || design_of(choices)->gives_pictures)
        return st;
    struct probe probe = {0};
    TD_TRY(probe_backbone(choices, &probe, err));
    return fit_to_time(choices, probe, err);
}
