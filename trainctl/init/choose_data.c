/* The [data] section: where the splits are, and what to hold out if there is only one. */
#include <inttypes.h>
#include <math.h>

#include "trainctl/init/choose.h"

enum { FEWEST_TO_VALIDATE = 100 };

static void name_split(struct recipe *recipe, enum split split, struct place place, const char *why)
{
    recipe_set(recipe, SECTION_DATA, split_name(split), place.inputs, why);
    if (place.targets)
        recipe_set(recipe, SECTION_DATA, recipe_format(recipe, "%s_targets", split_name(split)),
                   place.targets, NULL);
}

/* A hash picks what is held out, so in a small class a fraction can take far too few or too many.
 * Lower is better, and infinity will not do. */
static double weigh_fraction(const struct choices *choices, int index)
{
    const struct findings *findings = choices->findings;
    double count = (double)findings->all.count, held = (double)findings->all.held_out[index];
    if (held == 0 || held == count)
        return INFINITY;
    double wanted = count >= 20000                                        ? 0.05
                    : count >= 1000 || design_of(choices)->gives_pictures ? 0.1
                    : count >= FEWEST_TO_VALIDATE                         ? 0.15
                                                                          : 0.2;
    double cost = fabs(log(fraction_at(index) / wanted)), untested = 0, starved = 0;
    for (int i = 0; i < findings_classes(findings); i++) {
        const struct tally *tally = findings_class(findings, i);
        int64_t kept = tally->count - tally->held_out[index];
        untested += tally->count >= 5 && kept == tally->count;
        starved += 10 * kept < 7 * tally->count;
        starved += 3 * (tally->count > 0 && kept == 0);
    }
    return cost + 4 * (untested + starved) / findings_classes(findings);
}

/* Returns the index of the fraction, or -1. */
static int hold_out_test(struct choices *choices)
{
    int best = 0;
    for (int i = 1; i < FRACTION_COUNT; i++)
        if (weigh_fraction(choices, i) < weigh_fraction(choices, best))
            best = i;
    choices->tested = isfinite(weigh_fraction(choices, best));
    if (!choices->tested) {
        recipe_comment(choices->recipe, SECTION_DATA, "There is too little to hold any out.");
        return -1;
    }
    int64_t held = choices->findings->all.held_out[best];
    choices->examples -= held;
    recipe_set_number(
        choices->recipe, SECTION_DATA, "test_fraction", fraction_at(best),
        recipe_format(choices->recipe, "holds out %" PRId64 " to measure the model on", held));
    return best;
}

/* The lots that follow those of the test data. It stays apart from that data, so that the final
 * score does not flatter a checkpoint that was picked for scoring well. */
static void hold_out_validation(struct choices *choices, int test_index)
{
    const struct findings *findings = choices->findings;
    const struct tally *all = &findings->all;
    int steps = all->count >= 5000 ? 1 : 2, index = test_index + steps;
    if (all->count < FEWEST_TO_VALIDATE || design_of(choices)->gives_pictures ||
        index >= FRACTION_COUNT)
        return;
    for (int i = 0; i < findings_classes(findings); i++) {
        const struct tally *tally = findings_class(findings, i);
        if (2 * tally->held_out[index] > tally->count)
            return;
    }
    int64_t held = all->held_out[index] - (test_index < 0 ? 0 : all->held_out[test_index]);
    if (held == 0)
        return;
    choices->examples -= held;
    choices->validation_examples = held;
    recipe_set_number(
        choices->recipe, SECTION_DATA, "validation_fraction", fraction_at(steps - 1),
        recipe_format(choices->recipe, "holds out %" PRId64 " to pick the best checkpoint", held));
}

static const char *why_skip(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    if (findings->bad_items > 0)
        return recipe_format(choices->recipe,
                             "%" PRId64 " cannot be used, and `trainctl check` names each. "
                             "The first is %s",
                             findings->bad_items, findings->first_problem.message);
    if (choices->some_too_small)
        return "some are smaller than the shape; `trainctl check` names them";
    return "some pairs differ in size; `trainctl check` names them";
}

static void follow_declarations(struct findings *findings, struct recipe *recipe)
{
    if (findings->input.channel_pages || findings->target.channel_pages)
        recipe_set(recipe, SECTION_DATA, "pages", "channels",
                   "the files say that their pages are channels");
    struct nodata nodata = findings->input.nodata.declared || findings->output_classes
                               ? findings->input.nodata
                               : findings->target.nodata;
    if (!nodata.declared)
        return;
    recipe_set(recipe, SECTION_DATA, "nodata", "fill", NULL);
    findings_warn(findings,
                  "the files say that %g marks missing data; those pixels get the mean of the rest",
                  nodata.value);
}

void choose_data(struct choices *choices)
{
    const struct findings *findings = choices->findings;
    const struct place *places = findings->places;
    struct recipe *recipe = choices->recipe;
    name_split(recipe, SPLIT_TRAIN, places[SPLIT_TRAIN], NULL);
    if (findings->pair)
        recipe_set(recipe, SECTION_DATA, "pair", findings->pair,
                   "the names of an input and of its target");
    follow_declarations(choices->findings, recipe);
    if (findings->label_pattern)
        recipe_set(recipe, SECTION_DATA, "label_pattern", findings->label_pattern,
                   "picks the class from each file's name");
    if (findings->tables.headerless)
        recipe_set(recipe, SECTION_DATA, "header", "no", "the columns are numbered from 1");
    if (findings->tables.decimal_mark)
        recipe_set(recipe, SECTION_DATA, "decimal_mark",
                   findings->tables.decimal_mark == DECIMAL_COMMA ? "comma" : "point",
                   "the other mark separates thousands");
    if (findings->asked.group)
        recipe_set(recipe, SECTION_DATA, "group", findings->asked.group,
                   "files for which this picks the same stay in one split");
    if (findings->split_by == SPLIT_BY_CONTENT &&
        !(places[SPLIT_VALIDATION].inputs && places[SPLIT_TEST].inputs))
        recipe_set(recipe, SECTION_DATA, "split_by", "content",
                   "copies stay in one split, and relabelling moves nothing");

    choices->examples = findings->all.count;
    choices->tested = true;
    bool both = places[SPLIT_VALIDATION].inputs && places[SPLIT_TEST].inputs;
    int test_index = -1;
    if (both)
        name_split(recipe, SPLIT_VALIDATION, places[SPLIT_VALIDATION], NULL);
    if (places[SPLIT_TEST].inputs)
        name_split(recipe, SPLIT_TEST, places[SPLIT_TEST], NULL);
    else if (places[SPLIT_VALIDATION].inputs)
        name_split(recipe, SPLIT_TEST, places[SPLIT_VALIDATION],
                   "As `test`, the validation data gives the run its final score.");
    else
        test_index = hold_out_test(choices);
    if (both)
        choices->validation_examples = findings->validation_count;
    else if (choices->tested)
        hold_out_validation(choices, test_index);

    choices->skips = findings_have_misfits(findings) || choices->some_too_small;
    if (!choices->skips)
        return;
    recipe_set(recipe, SECTION_DATA, "on_error", "skip", "as the warning above says");
    findings_warn(choices->findings, "the job leaves examples out: %s", why_skip(choices));
}

void hold_nothing_out(struct choices *choices)
{
    static const char *const keys[] = {"test",       "test_targets",       "test_fraction",
                                       "validation", "validation_targets", "validation_fraction",
                                       "split_by"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        recipe_unset(choices->recipe, SECTION_DATA, keys[i]);
    choices->examples = choices->findings->all.count;
    choices->validation_examples = 0;
    choices->tested = false;
}
