#include "trainctl/init/choose.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "trainctl/init/words.h"

enum { LARGE_SIDE = 128, IMBALANCE = 3, FEW_EACH = 4, FEW_FAULTS = 100, MOST_NAMED_CLASSES = 12 };
enum { LEAST_HALVED_SIDE = 16 };

/* Classes without examples do not count. */
struct class_sizes {
    int present;
    int64_t least, most;
};

static struct class_sizes measure_classes(const struct findings *findings)
{
    struct class_sizes sizes = {.least = INT64_MAX};
    for (int i = 0; i < findings_classes(findings); i++) {
        int64_t count = findings_class(findings, i)->count;
        sizes.present += count > 0;
        sizes.least = count > 0 && count < sizes.least ? count : sizes.least;
        sizes.most = count > sizes.most ? count : sizes.most;
    }
    return sizes;
}

static bool has_class_of_good_parts(const struct findings *findings)
{
    for (int i = 0; findings->class_names && i < findings_classes(findings); i++)
        if (name_has_word(findings->class_names[i], "ok good pass normal"))
            return true;
    return false;
}

static enum design restoration_for(const struct findings *findings)
{
    int times = findings->task == TASK_MAP ? findings_enlargement(findings) : 1;
    if (findings->input.medium == MEDIUM_SOUND || times == 0)
        return DESIGN_UNET;
    struct shape typical = side_typical_shape(&findings->input);
    bool halves = !findings->input.rigid && typical.height >= LEAST_HALVED_SIDE &&
                  typical.width >= LEAST_HALVED_SIDE;
    if (findings->asked.noisy)
        return halves ? DESIGN_PIXEL_PAIRS : DESIGN_BLIND_SPOT;
    if (findings->asked.scale || times > 1)
        return DESIGN_ENLARGER;
    return findings->task == TASK_MAP ? DESIGN_RESTORER : DESIGN_DENOISER;
}

static enum design design_for(const struct findings *findings, struct class_sizes classes)
{
    const struct side *input = &findings->input;
    struct shape shape = side_typical_shape(input);
    if (input->medium == MEDIUM_NUMBERS)
        return DESIGN_DENSE;
    if (findings->task == TASK_DENOISE ||
        (findings->task == TASK_MAP && findings->target.medium != MEDIUM_NUMBERS))
        return restoration_for(findings);
    if (findings->task == TASK_SEGMENT)
        return DESIGN_SEGMENTER;
    if (input->medium == MEDIUM_SOUND)
        return DESIGN_LISTENER;
    int64_t pixels = (int64_t)shape.height * shape.width;
    if (findings->task == TASK_MAP || pixels <= SMALL_SIDE * SMALL_SIDE)
        return DESIGN_SMALL;
    if (findings->task == TASK_LABEL)
        return DESIGN_SCENE;
    /* One class that outnumbers all the rest is how good parts and faults look. */
    bool mostly_one = 10 * classes.most >= 7 * findings->all.count;
    bool large = pixels > LARGE_SIDE * LARGE_SIDE;
    bool verdicts = classes.present == 2 || has_class_of_good_parts(findings);
    return mostly_one || (large && verdicts) ? DESIGN_INSPECTOR : DESIGN_SCENE;
}

static enum td_status require_design(const struct choices *choices, struct td_error *err)
{
    const struct findings *findings = choices->findings;
    const struct side *input = &findings->input, *target = &findings->target;
    const char *source = findings->places[SPLIT_TRAIN].inputs;
    if (choices->design == DESIGN_DENSE && findings->task == TASK_DENOISE)
        return td_fail(err, TD_BAD_DATA, "%s: has no labels; name them with --targets", source);
    int scale = findings->asked.scale;
    struct shape typical = side_typical_shape(input);
    if (scale && (input->medium != MEDIUM_PICTURE || typical.height < 2 * scale ||
                  typical.width < 2 * scale))
        return td_fail(err, TD_BAD_DATA, "%s: --scale %d needs pictures of at least %dx%d", source,
                       scale, 2 * scale, 2 * scale);
    if (scale && input->rigid && (typical.height % scale || typical.width % scale))
        return td_fail(err, TD_BAD_DATA, "%s: --scale %d does not divide its shape, %s", source,
                       scale, shape_format(typical).text);
    if (findings->task != TASK_MAP)
        return TD_OK;
    bool resizable = input->medium == MEDIUM_SOUND || (!input->rigid && !target->rigid);
    if ((choices->design == DESIGN_DENSE && target->encoded) ||
        (choices->design == DESIGN_UNET && !findings_enlargement(findings) && !resizable))
        return td_fail(err, TD_BAD_DATA,
                       "%s: init has no network that turns %s into %s; write the job by hand",
                       source, shape_format(input->most).text, shape_format(target->most).text);
    return TD_OK;
}

static const char *describe_examples(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    const struct side *input = &findings->input;
    int64_t count = findings->all.count;
    const char *noun = findings->kind == SOURCE_CSV      ? "row"
                       : input->medium == MEDIUM_NUMBERS ? "example"
                       : input->medium == MEDIUM_SOUND   ? "sound"
                                                         : "picture";
    const char *sizes =
        side_has_one_size(input)
            ? recipe_format(choices->recipe, "%s", shape_format(input->most).text)
            : recipe_format(choices->recipe, "%s to %s", shape_format(input->least).text,
                            shape_format(input->most).text);
    const char *unit = input->most.rank > 1       ? ""
                       : input->most.channels > 1 ? " numbers"
                                                  : " number";
    return recipe_format(choices->recipe, "%" PRId64 " %s%s of %s%s", count, noun, plural(count),
                         sizes, unit);
}

/* Someone who redirects the job should still see what it is for. */
static void announce(struct recipe *recipe, const char *text)
{
    recipe_comment(recipe, RECIPE_PREFACE, text);
    if (isatty(STDERR_FILENO) && !isatty(STDOUT_FILENO))
        log_info("%s", text);
}

static void list_classes(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    int classes = findings_classes(findings);
    for (int i = 0; i < classes && i < MOST_NAMED_CLASSES; i++) {
        const char *name =
            findings->class_names ? findings->class_names[i] : recipe_format(recipe, "%d", i);
        announce(recipe, recipe_format(recipe, "%8" PRId64 " in class %s",
                                       findings_class(findings, i)->count, name));
    }
    if (classes > MOST_NAMED_CLASSES)
        announce(recipe,
                 recipe_format(recipe, "%8s and %d more", "", classes - MOST_NAMED_CLASSES));
}

static const char *describe_purpose(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    const char *examples = describe_examples(choices);
    if (findings->task == TASK_CLASSIFY)
        return recipe_format(recipe, "A classifier for %s:", examples);
    if (findings->task == TASK_MAP)
        return recipe_format(recipe, "Learns to turn %s into their targets.", examples);
    if (findings->task != TASK_DENOISE)
        return recipe_format(recipe, "Learns from %s to give %s of %d classes.", examples,
                             findings->task == TASK_SEGMENT ? "each pixel one" : "each any number",
                             findings->output_classes);
    if (findings->asked.scale)
        return recipe_format(recipe, "Learns to enlarge %d times, by undoing the shrinking of %s.",
                             findings->asked.scale, examples);
    if (findings->asked.noisy)
        return recipe_format(
            recipe,
            "A denoiser. The data, %s, is noisy, so training hides some of it and "
            "learns to fill that in. Scores are against the noisy data, and so stay low.",
            examples);
    return recipe_format(recipe,
                         "A denoiser. The data, %s, has no classes or targets, so it serves as the "
                         "clean side and training adds the noise.",
                         examples);
}

static void write_preface(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    const struct buffer *warnings = &findings->warnings;
    for (size_t at = 0; at < warnings->size; at += strlen(warnings->data + at) + 1)
        recipe_comment(recipe, RECIPE_PREFACE,
                       recipe_format(recipe, "Warning: %s.", warnings->data + at));
    announce(recipe, describe_purpose(choices));
    if (findings->task == TASK_CLASSIFY)
        list_classes(choices);
    const struct buffer *notes = &findings->notes;
    for (size_t at = 0; at < notes->size; at += strlen(notes->data + at) + 1)
        recipe_comment(recipe, RECIPE_PREFACE, notes->data + at);
    recipe_comment(recipe, RECIPE_PREFACE, "");
    recipe_comment(recipe, RECIPE_PREFACE,
                   "Train it with `trainerd -c FILE`. `man trainerd.conf` describes every key.");
}

enum td_status choose_job(struct findings *findings, struct recipe *recipe, struct td_error *err)
{
    struct class_sizes classes = measure_classes(findings);
    struct choices choices = {
        .findings = findings,
        .recipe = recipe,
        .design = design_for(findings, classes),
        .imbalanced = classes.most >= IMBALANCE * classes.least,
        .few_each = findings->task == TASK_CLASSIFY &&
                    findings->all.count < FEW_EACH * (int64_t)classes.present,
        .rarest_share = (double)classes.least / (double)findings->all.count,
    };
    choices.few_faults =
        choices.design == DESIGN_INSPECTOR && choices.imbalanced && classes.least < FEW_FAULTS;
    TD_TRY(require_design(&choices, err));
    TD_TRY(choose_backbone(&choices, err));
    choose_shapes(&choices);
    choose_data(&choices);
    choose_scaling(&choices);
    choose_network(&choices);
    choose_optimizer(&choices);
    TD_TRY(choose_steps(&choices, err));
    choose_augmentation(&choices);
    choose_schedule(&choices);
    write_preface(&choices);
    return TD_OK;
}
