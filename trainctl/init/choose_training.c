/* The queue, the optimizer, its schedule, and evaluation. */
#include <math.h>

#include "trainctl/init/choose.h"

static const double QUEUE_BYTES = 64e6, SORTED_QUEUE_BYTES = 1e9;

/* With fewer, a checkpoint is too often best by luck, and the last one is the safer choice. */
enum { FEWEST_TO_TRUST = 300, FEWEST_TO_TRUST_IN_CLASS = 20 };

static int choose_batch_size(const struct choices *choices)
{
    double pixels = (double)choices->input.height * choices->input.width;
    double fitting = (design_of(choices)->gives_pictures ? 0x1p19 : 0x1p23) / pixels;
    /* Some of a small set may yet be skipped. */
    double available = (double)choices->examples * choices->crops / (choices->skips ? 2 : 1);
    double wanted = habit_of(choices)->batch_size;
    if (choices->rarest_share * wanted < 2 && choices->imbalanced && !choices->backbone.model)
        wanted *= 2; /* so that most batches hold the rare class */
    const struct mask_facts *masks = &choices->findings->masks;
    if (masks->mostly_blank || (masks->sparse && choices->backbone.model))
        wanted *= 2; /* so that most batches show enough to learn from */
    double size = fmin(wanted, fmin(fitting, available));
    return (int)exp2(floor(log2(fmax(size, 1))));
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

static void write_queue(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    bool sorted = is_sorted(findings);
    double values = (double)shape_size(choices->input) + (double)shape_size(choices->output);
    double bytes = 256 + values * (side_type(&findings->input) == SAMPLE_UINT8 ? 1 : 4);
    double wanted = sorted ? INFINITY : fmax(1000, 16.0 * choices->crops);
    double window = fmin(fmin(wanted, (double)choices->examples * choices->crops),
                         (sorted ? SORTED_QUEUE_BYTES : QUEUE_BYTES) / bytes);
    recipe_set_number(recipe, SECTION_PIPELINE, "batch_size", choices->batch_size, NULL);
    recipe_set_number(recipe, SECTION_PIPELINE, "min_after_dequeue", floor(window),
                      sorted ? "large, because the records are sorted by class"
                             : "examples are drawn at random from this many");
}

static void write_fine_tuning(const struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    recipe_set(recipe, SECTION_TRAIN, "optimizer", "adamw", NULL);
    recipe_set(recipe, SECTION_TRAIN, "weight_decay", "0.05", NULL);
    /* Where most masks are blank, clipping would hit just the batches that show something. */
    if (!choices->backbone.frozen && !choices->findings->masks.mostly_blank)
        recipe_set(recipe, SECTION_TRAIN, "clip_norm", "1", NULL);
    if (choices->findings->task == TASK_CLASSIFY)
        recipe_set(recipe, SECTION_TRAIN, "label_smoothing", "0.05", NULL);
    if (design_of(choices)->gives_pictures)
        return; /* its decoder is too deep to start from small weights */
    recipe_set(recipe, SECTION_TRAIN, "weight_init", "truncated_normal", NULL);
    recipe_set(recipe, SECTION_TRAIN, "weight_stddev", "0.005",
               "small, so that the first steps do not upset the backbone");
}

void choose_optimizer(struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    const struct design_row *design = design_of(choices);
    enum task task = choices->findings->task;
    const char *loss = design->loss            ? design->loss
                       : task == TASK_CLASSIFY ? "softmax_cross_entropy"
                       : task == TASK_LABEL    ? "sigmoid_cross_entropy"
                                               : "mse";
    choices->batch_size = choose_batch_size(choices);
    write_queue(choices);
    recipe_set(recipe, SECTION_TRAIN, "loss", loss, NULL);
    choices->learning_rate = habit_of(choices)->learning_rate;
    if (design->optimize)
        design->optimize(choices);
    if (choices->backbone.model)
        write_fine_tuning(choices);
    recipe_set_number(recipe, SECTION_TRAIN, "learning_rate", choices->learning_rate, NULL);
}

static void write_regularisation(const struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    const struct backbone *backbone = &choices->backbone;
    if (choices->imbalanced && backbone->model && !backbone->frozen)
        recipe_set(recipe, SECTION_PIPELINE, "balance", "0.5",
                   "gives more of each step to the rare classes");
    if (choices->imbalanced)
        recipe_set(recipe, SECTION_TRAIN, "class_weights", "balanced",
                   "a rare class counts as much as a common one");
    if ((choices->few_faults && !backbone->model) ||
        (choices->design == DESIGN_DENSE && passes_over_data(choices) > 60))
        recipe_set_number(recipe, SECTION_TRAIN, "l2",
                          choices->findings->task == TASK_CLASSIFY ? 0.005 : 0.0003,
                          "keeps the network from learning so few examples by heart");
}

static void write_evaluation(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    struct evaluations evaluations = plan_evaluations(choices);
    recipe_set(recipe, SECTION_EVALUATE, "every",
               evaluations.times == 0
                   ? "never"
                   : recipe_format(recipe, "%.0f steps", ceil(choices->steps / evaluations.times)),
               evaluations.times == 0 ? "but at the end, for lack of time" : NULL);
    if (evaluations.limited)
        recipe_set_number(recipe, SECTION_EVALUATE, "examples", evaluations.examples,
                          "during the run; it ends with all of them");
    const char *metric = design_of(choices)->metric        ? design_of(choices)->metric
                         : findings->task == TASK_LABEL    ? "mean_average_precision"
                         : findings->task != TASK_CLASSIFY ? "loss"
                         : choices->imbalanced             ? "balanced_accuracy"
                                                           : "accuracy";
    recipe_set(recipe, SECTION_EVALUATE, "metric", metric, "picks the checkpoint that --best uses");
    double judged = choices->validation_examples > 0 ? evaluations.examples : 0;
    if (judged >= FEWEST_TO_TRUST &&
        (!choices->imbalanced || judged * choices->rarest_share >= FEWEST_TO_TRUST_IN_CLASS))
        recipe_set(recipe, SECTION_EVALUATE, "use", "best", "the finished run leaves it in use");
}

void choose_schedule(const struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    double warmup = choices->steps / (choices->backbone.model ? 10 : 20);
    write_regularisation(choices);
    recipe_set(recipe, SECTION_TRAIN, "schedule", "cosine", "falls to 0 at max_steps");
    recipe_set_number(recipe, SECTION_TRAIN, "warmup_steps", fmin(tidy(warmup), 200), NULL);
    recipe_set_number(recipe, SECTION_TRAIN, "max_steps", choices->steps,
                      "for a better model, raise it and start with --fresh");
    if (choices->tested)
        write_evaluation(choices);
}
