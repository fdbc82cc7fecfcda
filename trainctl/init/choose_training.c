/* Augmentation, the queue, the schedule and evaluation. */
#include <math.h>

#include "trainctl/init/choose.h"

/* Rough rates of two cores with AVX2. They only bound the length of a run. */
static const double MULTIPLY_ADDS_PER_SECOND = 1e10; /* counted forward, while training */
static const double DECODED_VALUES_PER_SECOND = 3e8;
static const double BUDGET_SECONDS = 240;
static const double QUEUE_BYTES = 64e6, SORTED_QUEUE_BYTES = 1e9;

static const struct habit {
    int batch_size;
    double learning_rate;
    double passes;   /* over the data, if time allows */
    int least_steps; /* however little data there is */
} habits[] = {
    [DESIGN_DENSE] = {32, 0.003, 30, 2000},   [DESIGN_SMALL] = {32, 0.002, 12, 600},
    [DESIGN_SCENE] = {32, 0.003, 30, 400},    [DESIGN_INSPECTOR] = {64, 0.005, 30, 400},
    [DESIGN_LISTENER] = {16, 0.003, 30, 500}, [DESIGN_UNET] = {8, 0.002, 1, 1500},
};

/* Rounded to two digits. */
static double tidy(double number)
{
    double unit = pow(10, fmax(0, floor(log10(fmax(number, 1))) - 1));
    return round(number / unit) * unit;
}

/* How many examples of the job's shape one of the data's amounts to. */
static double windows_per_example(const struct choices *choices)
{
    struct shape whole = side_typical_shape(&choices->findings->input);
    double area = (double)choices->input.height * choices->input.width;
    return choices->fit == FIT_CROP ? (double)whole.height * whole.width / area : 1;
}

static double seconds_per_example(const struct choices *choices)
{
    const struct side *input = &choices->findings->input;
    bool decodes = choices->findings->kind == SOURCE_RECORDS && input->encoded;
    double decoded = decodes ? (double)shape_size(side_typical_shape(input)) / choices->crops : 0;
    return choices->multiply_adds / MULTIPLY_ADDS_PER_SECOND + decoded / DECODED_VALUES_PER_SECOND +
           2e-6;
}

static int choose_batch_size(const struct choices *choices)
{
    double pixels = (double)choices->input.height * choices->input.width;
    double fitting = (choices->design == DESIGN_UNET ? 0x1p17 : 0x1p23) / pixels;
    /* Some of a small set may yet be skipped. */
    double available = (double)choices->examples * choices->crops / (choices->skips ? 2 : 1);
    double wanted = habits[choices->design].batch_size;
    if (choices->rarest_share * wanted < 2 && choices->imbalanced)
        wanted *= 2; /* so that most batches hold the rare class */
    double size = fmin(wanted, fmin(fitting, available));
    return (int)exp2(floor(log2(fmax(size, 1))));
}

static double choose_steps(const struct choices *choices, int batch_size)
{
    const struct habit *habit = &habits[choices->design];
    double passes = habit->passes * (choices->design == DESIGN_UNET && choices->crops < 16 ? 8 : 1);
    double wanted = passes * (double)choices->examples * windows_per_example(choices) / batch_size;
    double affordable = BUDGET_SECONDS / (seconds_per_example(choices) * batch_size);
    return tidy(fmax(fmin(fmax(wanted, habit->least_steps), affordable), 300));
}

/* Imports mix what they write. Records are read as they lie, and a run of one class is long if
 * the label changes far less often than chance would have it. */
static bool is_sorted(const struct findings *findings)
{
    double count = (double)findings->all.count, alike = 0;
    for (int i = 0; i < findings_classes(findings); i++)
        alike += pow((double)findings_class(findings, i)->count / count, 2);
    return findings->kind == SOURCE_RECORDS &&
           (double)findings->label_changes < 0.3 * (1 - alike) * count;
}

static void write_queue(const struct choices *choices, int batch_size)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    bool sorted = is_sorted(findings);
    double values = (double)shape_size(choices->input) + (double)shape_size(choices->output);
    double bytes = 256 + values * (side_type(&findings->input) == SAMPLE_UINT8 ? 1 : 4);
    double wanted = sorted ? INFINITY : fmax(1000, 16.0 * choices->crops);
    double window = fmin(fmin(wanted, (double)choices->examples * choices->crops),
                         (sorted ? SORTED_QUEUE_BYTES : QUEUE_BYTES) / bytes);
    recipe_set_number(recipe, SECTION_PIPELINE, "batch_size", batch_size, NULL);
    recipe_set_number(recipe, SECTION_PIPELINE, "min_after_dequeue", floor(window),
                      sorted ? "large, because the records are sorted by class"
                             : "examples are drawn at random from this many");
}

static void augment_classes(const struct choices *choices, double passes)
{
    const struct symmetry *symmetry = &choices->findings->symmetry;
    struct recipe *recipe = choices->recipe;
    struct shape shape = choices->input;
    /* Most photographs have an up and a down; parts under a camera seldom do. */
    bool inspects = choices->design == DESIGN_INSPECTOR;
    bool across = symmetry_allows(symmetry, MIRROR_HORIZONTAL);
    bool down = inspects && symmetry_allows(symmetry, MIRROR_VERTICAL);
    if (across || down)
        recipe_set(recipe, SECTION_AUGMENT, "flip",
                   across && down ? "both"
                   : across       ? "horizontal"
                                  : "vertical",
                   "remove it if a mirror image can be of another class");
    else
        recipe_comment(recipe, SECTION_AUGMENT,
                       "No flips: a mirror image may be of another class in this data.");
    if (across && down && shape.height == shape.width && symmetry_allows(symmetry, MIRROR_DIAGONAL))
        recipe_set(recipe, SECTION_AUGMENT, "rotate90", "yes", NULL);
    int shift = (shape.height < shape.width ? shape.height : shape.width) / 14;
    if (!inspects && passes > 15 && shift > 0)
        recipe_set_number(recipe, SECTION_AUGMENT, "shift", shift, "pixels");
}

static void augment(const struct choices *choices, double passes)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    bool pictures = findings->input.medium == MEDIUM_PICTURE;
    if (pictures && findings->task == TASK_CLASSIFY)
        augment_classes(choices, passes);
    if (pictures && choices->design == DESIGN_UNET && findings->task == TASK_MAP && passes > 20)
        recipe_set(recipe, SECTION_AUGMENT, "flip", "both",
                   "remove it if inputs and targets differ by a shift or a slant");
    if (findings->task != TASK_DENOISE)
        return;
    if (pictures)
        recipe_set(recipe, SECTION_AUGMENT, "flip", "both", NULL);
    if (pictures && choices->input.height == choices->input.width)
        recipe_set(recipe, SECTION_AUGMENT, "rotate90", "yes", NULL);
    /* For sound, a third of the signal; its range is 2 wide. */
    double hiss = fmax(side_deviation(&findings->input) / 3 * 255 / 2, 0.01);
    recipe_set(recipe, SECTION_AUGMENT, "noise",
               recipe_format(recipe, "%.2g", pictures ? 25 : hiss),
               "in 255ths of full scale; match it to the noise to be removed");
}

static void write_schedule(const struct choices *choices, double steps, double passes)
{
    struct recipe *recipe = choices->recipe;
    bool classifier = choices->findings->task == TASK_CLASSIFY;
    recipe_set(recipe, SECTION_TRAIN, "loss", classifier ? "softmax_cross_entropy" : "mse", NULL);
    if (choices->imbalanced)
        recipe_set(recipe, SECTION_TRAIN, "class_weights", "balanced",
                   "a rare class counts as much as a common one");
    if (choices->few_faults || (choices->design == DESIGN_DENSE && passes > 60))
        recipe_set_number(recipe, SECTION_TRAIN, "l2", classifier ? 0.005 : 0.0003,
                          "keeps the network from learning so few examples by heart");
    recipe_set_number(recipe, SECTION_TRAIN, "learning_rate", habits[choices->design].learning_rate,
                      NULL);
    recipe_set(recipe, SECTION_TRAIN, "schedule", "cosine", "falls to 0 at max_steps");
    recipe_set_number(recipe, SECTION_TRAIN, "warmup_steps", fmin(tidy(steps / 20), 200), NULL);
    recipe_set_number(recipe, SECTION_TRAIN, "max_steps", steps,
                      "for a better model, raise it and start with --fresh");
}

/* All the evaluations during a run should cost about a tenth of it. */
static void write_evaluation(const struct choices *choices, double steps, int batch_size)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    bool restores = choices->design == DESIGN_UNET;
    double times = restores ? 4 : 10;
    double examples =
        0.3 * steps * batch_size / times / (restores ? windows_per_example(choices) : 1);
    recipe_set(recipe, SECTION_EVALUATE, "every",
               recipe_format(recipe, "%.0f steps", ceil(steps / times)), NULL);
    if (examples < (double)(findings->input.count - choices->examples) && !choices->imbalanced)
        recipe_set_number(recipe, SECTION_EVALUATE, "examples", fmax(tidy(examples), 1),
                          "during the run; it ends with all of them");
    const char *metric =
        findings->task != TASK_CLASSIFY
            ? (restores && findings->input.medium == MEDIUM_PICTURE ? "psnr" : "loss")
        : choices->imbalanced ? "balanced_accuracy"
                              : "accuracy";
    recipe_set(recipe, SECTION_EVALUATE, "metric", metric, "picks the checkpoint that --best uses");
}

void choose_training(struct choices *choices)
{
    int batch_size = choose_batch_size(choices);
    double steps = choose_steps(choices, batch_size);
    double passes = steps * batch_size / ((double)choices->examples * windows_per_example(choices));
    augment(choices, passes);
    write_queue(choices, batch_size);
    write_schedule(choices, steps, passes);
    if (choices->tested)
        write_evaluation(choices, steps, batch_size);
}
