/* How long to train: as long as the data deserves, within the minutes that were asked for. */
#include <math.h>

#include "base/system.h"
#include "trainctl/init/choose_precision.h"

/* Of a run's time, what summaries, checkpoints and augmentation leave. */
static const double COMPUTING_SHARE = 0.94;
/* The time of importing a file, over that of only decoding it. */
static const double IMPORT_COST = 1.5;
static const double EVALUATION_COST = 0.35; /* of an example, over that of training on it */
static const double EXAMPLE_SECONDS = 2e-6; /* in the queues */
static const double TOLERANCE = 1.25;       /* of a run's time, over what was asked for */
static const double LEAST_FROZEN_STEPS = 100;

const struct habit *habit_of(const struct choices *choices)
{
    static const struct habit frozen = {32, 0.002, 30, 400};
    const struct design_row *design = design_of(choices);
    const struct backbone *backbone = &choices->backbone;
    return !backbone->model ? &design->habit : backbone->frozen ? &frozen : &design->tuned;
}

static double second_digit(double number)
{
    return pow(10, fmax(0, floor(log10(fmax(number, 1))) - 1));
}

double tidy(double number)
{
    return round(number / second_digit(number)) * second_digit(number);
}

double windows_per_example(const struct choices *choices)
{
    struct shape whole = side_typical_shape(&choices->findings->input);
    double area = (double)choices->input.height * choices->input.width * pow(choices->reduction, 2);
    return choices->fit == FIT_CROP ? (double)whole.height * whole.width / area : 1;
}

double passes_over_data(const struct choices *choices)
{
    return choices->steps * choices->batch_size /
           ((double)choices->examples * windows_per_example(choices));
}

/* For one example, with all CPUs at it. */
static double decode_seconds(const struct findings *findings)
{
    return findings->decode_seconds / fmax(findings->all.sampled, 1) / available_cpus();
}

static double import_seconds(const struct findings *findings)
{
    return source_kind_is_media(findings->kind)
               ? IMPORT_COST * decode_seconds(findings) * (double)findings->input.count
               : 0;
}

double relative_time(const struct choices *choices)
{
    return choices->findings->asked.minutes * available_cpus() / (USUAL_MINUTES * 2);
}

double seconds_to_compute(const struct choices *choices)
{
    double seconds = 60 * choices->findings->asked.minutes;
    return fmax(COMPUTING_SHARE * seconds - import_seconds(choices->findings), seconds / 10);
}

static double held_out_examples(const struct choices *choices)
{
    return choices->tested ? fmax((double)(choices->findings->input.count - choices->examples), 0)
                           : 0;
}

/* In examples of the job's shape: a network that gives pictures is judged on whole pictures. */
static double evaluated_size(const struct choices *choices)
{
    return design_of(choices)->gives_pictures ? windows_per_example(choices) : 1;
}

/* Together they should cost under a tenth of the run. */
struct evaluations plan_evaluations(const struct choices *choices)
{
    double all = choices->validation_examples > 0 ? (double)choices->validation_examples
                                                  : held_out_examples(choices);
    double affordable = 0.25 * choices->steps * choices->batch_size / evaluated_size(choices);
    double most_times = design_of(choices)->gives_pictures ? 4 : choices->backbone.model ? 5 : 10;
    if (choices->backbone.frozen || affordable >= most_times * all)
        return (struct evaluations){most_times, all, false};
    if (affordable < 2)
        return (struct evaluations){0};
    if (choices->imbalanced) /* the first few might hold none of a rare class */
        return (struct evaluations){fmax(floor(affordable / all), 1), all, false};
    double times = fmin(most_times, floor(affordable));
    return (struct evaluations){times, tidy(affordable / times), true};
}

/* In examples of the job's shape. A run that evaluates does so at step 0 too. It ends with the test
 * data, unless its last evaluation was that, and then with as much of the training data, if it has
 * seen that twice. */
static double evaluated_examples(const struct choices *choices)
{
    struct evaluations during = plan_evaluations(choices);
    bool tests = during.times == 0 || during.limited || choices->validation_examples > 0;
    bool compares =
        choices->steps * choices->batch_size >= 2.0 * (double)choices->examples * choices->crops;
    double whole =
        (during.times + 1) * during.examples + (tests + compares) * held_out_examples(choices);
    return whole * evaluated_size(choices);
}

static double wanted_steps(const struct choices *choices)
{
    const struct habit *habit = habit_of(choices);
    double passes =
        habit->passes / (choices->design == DESIGN_UNET && choices->crops >= 16 ? 8 : 1);
    double examples = passes * (double)choices->examples * windows_per_example(choices);
    double longer = choices->backbone.frozen ? 1 : choices->findings->asked.minutes / USUAL_MINUTES;
    return fmax(examples / choices->batch_size, habit->least_steps) * fmax(longer, 1);
}

/* For so many examples of the job's shape. Evaluation is in float32. */
static double evaluation_seconds(const struct choices *choices, double example_seconds,
                                 double examples)
{
    return EVALUATION_COST * choices->speedup * example_seconds * examples;
}

/* The time of the network's work, for the steps that are in `choices`. */
static double run_seconds(const struct choices *choices, double step_seconds)
{
    const struct findings *findings = choices->findings;
    double example = step_seconds / choices->batch_size,
           trained = choices->steps * choices->batch_size;
    if (choices->backbone.frozen) /* whose step is one forward pass, made once for each example */
        return example * (fmin(trained, (double)choices->examples) +
                          choices->speedup * held_out_examples(choices)) +
               0.002 * example * trained;

    bool decodes = findings->kind == SOURCE_RECORDS && findings->input.encoded;
    double input = EXAMPLE_SECONDS + (decodes ? decode_seconds(findings) / choices->crops : 0);
    return (example + input) * trained +
           evaluation_seconds(choices, example + input, evaluated_examples(choices));
}

/* A brief look is enough where time is no concern. */
static enum td_status time_step(struct choices *choices, double *seconds, struct td_error *err)
{
    struct trial trial = {0};
    double budget = seconds_to_compute(choices);
    enum td_status st = trial_open(&trial, choices->recipe, true, err);
    if (st == TD_OK)
        st = trial_time_step(&trial, 0.02, seconds, err);
    if (st == TD_OK)
        st = choose_precision(choices, &trial, seconds, err);
    if (st == TD_OK && !choices->backbone.frozen && 2 * run_seconds(choices, *seconds) > budget)
        st = trial_time_step(&trial, fmin(budget / 100, 3), seconds, err);
    trial_close(&trial);
    return st;
}

/* Once a frozen backbone has seen each example, further steps cost next to nothing. So it gives up
 * steps only if it is far over its time, and fewer would leave examples out. */
static double least_steps(const struct choices *choices, double share_of_budget)
{
    if (!choices->backbone.frozen)
        return 1;
    bool saves = (double)choices->examples > LEAST_FROZEN_STEPS * choices->batch_size;
    return saves && share_of_budget > TOLERANCE ? LEAST_FROZEN_STEPS : choices->steps;
}

/* Whole pictures can cost more than all the training. */
static void give_up_slow_tests(struct choices *choices, double step_seconds, double budget)
{
    double seconds = evaluation_seconds(choices, step_seconds / choices->batch_size,
                                        held_out_examples(choices) * evaluated_size(choices));
    if (!design_of(choices)->gives_pictures || seconds < budget / 2)
        return;
    findings_warn(choices->findings,
                  "testing the model would take about %.0f seconds here, so the job does not; give "
                  "more --minutes, or use `trainctl evaluate --data` afterwards",
                  ceil(seconds));
    hold_nothing_out(choices);
}

enum td_status choose_steps(struct choices *choices, struct td_error *err)
{
    double step_seconds, budget = seconds_to_compute(choices);
    choices->steps = tidy(wanted_steps(choices));
    TD_TRY(time_step(choices, &step_seconds, err));
    give_up_slow_tests(choices, step_seconds, budget);
    double least = least_steps(choices, run_seconds(choices, step_seconds) / budget);
    while (choices->steps > least && run_seconds(choices, step_seconds) > budget)
        choices->steps -= second_digit(choices->steps - 1);

    struct findings *findings = choices->findings;
    double minutes = (import_seconds(findings) + run_seconds(choices, step_seconds)) / 60;
    if (minutes > TOLERANCE * findings->asked.minutes)
        findings_warn(findings,
                      "reading and testing this data takes about %.2g minutes here, which is more "
                      "than --minutes allows",
                      minutes);
    else if (choices->steps < 30)
        findings_warn(findings,
                      "--minutes leaves time for only %.0f steps here, too few to learn much",
                      choices->steps);
    return TD_OK;
}
