#include "trainctl/init/masks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "trainctl/init/findings.h"
#include "trainctl/init/words.h"

enum {
    MOST_UNASKED = 64,    /* values of masks that nobody has called so */
    LEAST_MEAN_RUN = 4,   /* pixels, of those */
    LONGEST_EDGE_RUN = 4, /* on average */
    FIRST_TARGETS = 8,
    FEWEST_TO_SHOW_SIDES = 10, /* masks */
    FEWEST_OBJECTS = 12,       /* in a mask, for its values to be taken for their numbers */
};

enum td_status masks_parse_value(const char *text, uint64_t *out, struct td_error *err)
{
    unsigned long parts[3];
    int count = 0;
    char *end = NULL;
    for (const char *at = text; count < 3 && *at >= '0' && *at <= '9'; at = end + (*end == ',')) {
        parts[count] = strtoul(at, &end, 10);
        if (parts[count++] > UINT16_MAX)
            count = 4;
    }
    if ((count != 1 && count != 3) || *end)
        return td_fail(err, TD_BAD_USAGE,
                       "--ignore takes a value from 0 to 65535, or a colour such as 224,224,192, "
                       "not '%s'",
                       text);
    *out = count == 1 ? mask_grey(parts[0]) : mask_colour(parts[0], parts[1], parts[2]);
    return TD_OK;
}

static int top_of(const struct mask_census *census)
{
    return census->highest > UINT8_MAX ? UINT16_MAX : UINT8_MAX;
}

/* Two classes, as 0 and the top, with at most thin grey edges between them. An edge has several
 * greys, and a single one is a class of outlines. */
static bool is_two_toned(const struct mask_census *census)
{
    bool thin = census->lossy ||
                (census->count != 3 && census->between <= LONGEST_EDGE_RUN * census->between_runs);
    return !census->coloured && 2 * census->highest > top_of(census) && thin &&
           census->dark + census->bright >= 0.8 * census->pixels;
}

/* Bright spots on black, as of stars or cells, have more grey than white. */
static bool looks_like_masks(const struct mask_census *census)
{
    if (census->impossible)
        return false;
    double greys = census->pixels - census->dark - census->bright;
    return (is_two_toned(census) && 2 * census->bright >= greys) ||
           (!census->too_many && census->count <= MOST_UNASKED &&
            census->pixels >= LEAST_MEAN_RUN * census->runs);
}

static bool named_as_masks(const struct findings *findings)
{
    const char *targets = findings->places[SPLIT_TRAIN].targets;
    const char *words = "mask masks label labels";
    const char *above = findings->asked.targets; /* which may hold a folder for each split */
    return (targets && name_has_word(basename(targets), words)) ||
           (above && name_has_word(basename(above), words)) ||
           (findings->pair && name_has_word(findings->pair, words));
}

bool masks_wanted(const struct findings *findings)
{
    const struct mask_census *census = mask_readings_choose(&findings->mask_readings);
    if (findings->task != TASK_MAP || findings->input.medium != MEDIUM_PICTURE ||
        findings->target.medium != MEDIUM_PICTURE || census->impossible)
        return false;
    return findings->asked.goal == GOAL_SEGMENT ||
           (findings->asked.goal == GOAL_UNSAID &&
            (findings->target.count < FIRST_TARGETS || looks_like_masks(census) ||
             census->dark + census->bright >= 0.8 * census->pixels));
}

enum td_status masks_add(struct findings *findings, enum split split, const struct content *content,
                         struct td_error *err)
{
    uint64_t ignored = NO_MASK_VALUE;
    if (findings->asked.ignore)
        TD_TRY(masks_parse_value(findings->asked.ignore, &ignored, err));
    return mask_readings_add(&findings->mask_readings, content, split == SPLIT_TRAIN, ignored,
                             &findings->arena, err);
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = ((const struct mask_value *)left)->value,
             b = ((const struct mask_value *)right)->value;
    return (a > b) - (a < b);
}

/* Whether the first `count` values are 0, 1 and so on. */
static bool are_numbers(const struct mask_census *census, int count)
{
    return !census->coloured && census->values[count - 1].value == mask_grey((uint64_t)count - 1);
}

static const char *name_value(struct findings *findings, uint64_t value, bool coloured)
{
    int red = (int)(value >> 32), green = (uint16_t)(value >> 16), blue = (uint16_t)value;
    const char *name = coloured ? arena_printf(&findings->arena, "%d,%d,%d", red, green, blue)
                                : arena_printf(&findings->arena, "%d", red);
    return name ? name : "";
}

static const char *list_values(struct findings *findings, const struct mask_census *census)
{
    struct buffer list = {0};
    for (int i = 0; i < census->count; i++)
        buffer_printf(&list, "%s%s", i ? " " : "",
                      name_value(findings, census->values[i].value, census->coloured));
    const char *text = arena_strdup(&findings->arena, buffer_text(&list));
    findings->arena.failed |= list.failed;
    buffer_free(&list);
    return text;
}

/* It is narrower in about a tenth of the masks that have it. */
static double narrow_width(const struct mask_value *value)
{
    double spread = deviation_of(value->masks, value->log_widths, value->log_width_squares);
    return exp(value->log_widths / value->masks - 1.3 * spread);
}

static bool is_sided(const struct mask_census *census, int axis)
{
    bool first = false, second = false;
    for (int i = 0; i < census->count; i++) {
        const struct mask_value *value = &census->values[i];
        if (value->masks < FEWEST_TO_SHOW_SIDES)
            continue;
        first |= value->in_first_half[axis] >= 0.95 * value->masks;
        second |= value->in_first_half[axis] <= 0.05 * value->masks;
    }
    return first && second;
}

/* With `halved`, there are two classes, and the values between the ends are their edges. */
static void measure_classes(const struct mask_census *census, bool halved, struct mask_facts *out)
{
    double pixels = 0;
    out->detail = 1;
    for (int i = 0; i < census->count; i++)
        pixels += census->values[i].pixels;
    for (int i = 0; i < census->count; i++) {
        const struct mask_value *value = &census->values[i];
        if (value->pixels == 0)
            continue;
        out->shares[halved ? 2 * (int)(value->value >> 32) > top_of(census) : i] +=
            value->pixels / pixels;
        if (!halved || i == 0 || i == census->count - 1)
            out->detail = fmin(out->detail, narrow_width(value));
    }
    /* Of two classes, one is the other's background, and not its mirror image. */
    for (int axis = 0; axis < 2; axis++)
        out->sided[axis] = !halved && census->count > 2 && is_sided(census, axis);
    out->mostly_blank = 2 * census->blank_masks > census->masks;
    out->sparse = census->ignored >= census->pixels;
}

/* Where 255 stands beside the numbers of classes. */
static bool take_top_as_unlabelled(struct findings *findings, struct mask_census *census)
{
    int last = census->count - 1;
    if (findings->asked.ignore || census->lossy || last < 2 || last >= UINT8_MAX / 2 ||
        census->values[last].value != mask_grey(UINT8_MAX) || !are_numbers(census, last))
        return false;
    findings->masks.ignore = "255";
    census->count--;
    census->pixels -= census->bright;
    census->ignored += census->bright;
    findings_warn(findings,
                  "the masks hold 255 beside the classes 0 to %d, which is taken to mean "
                  "\"not labelled\"; if so, give --ignore 255",
                  last - 1);
    return true;
}

/* Objects are numbered from 1 in each mask, so few masks reach the highest number. */
static bool numbers_objects(const struct mask_census *census)
{
    return census->count > FEWEST_OBJECTS && !census->coloured && !census->gaps &&
           2 * census->values[census->count - 1].masks <= census->values[0].masks;
}

/* A slip of the brush, or edges that a program has blended. Single labelled pixels are neither. */
static void warn_of_strays(struct findings *findings, const struct mask_census *census)
{
    for (int i = 0; i < census->count && !findings->masks.sparse; i++) {
        const struct mask_value *value = &census->values[i];
        if (value->pixels >= 1.5 * value->runs || findings->masks.shares[i] > 0.001)
            continue;
        findings_warn(findings,
                      "%s: the value %s is taken for a class, though the masks have only stray "
                      "pixels of it; if it is none, correct them or give it as --ignore",
                      value->first_file, name_value(findings, value->value, census->coloured));
        return;
    }
}

/* Strokes are often painted on an empty layer. Beside one class, that is the background. */
static void warn_of_transparency(struct findings *findings, const struct mask_census *census)
{
    for (int i = 0; i < census->count && census->count > 2 && !findings->masks.ignore; i++) {
        if (!census->values[i].transparent)
            continue;
        const char *value = name_value(findings, census->values[i].value, census->coloured);
        findings_warn(findings,
                      "the masks' transparent pixels hold %s, which is taken for a class; if they "
                      "are not labelled, give --ignore %s",
                      value, value);
        return;
    }
}

static enum td_status find_coding(struct findings *findings, struct mask_census *census,
                                  struct td_error *err)
{
    const struct place *place = &findings->places[SPLIT_TRAIN];
    const char *source = place->targets ? place->targets : place->inputs;
    qsort(census->values, (size_t)census->count, sizeof *census->values, compare_values);
    findings->masks.ignore = findings->asked.ignore;
    if (!take_top_as_unlabelled(findings, census) && !census->impossible && census->count > 1 &&
        is_two_toned(census)) {
        findings->output_classes = 2;
        measure_classes(census, true, &findings->masks);
        return TD_OK;
    }
    if (census->lossy)
        return td_fail(
            err, TD_BAD_DATA,
            "%s: a mask saved as JPEG has lost its exact values; export the masks again as PNG",
            findings->mask_readings.first_jpeg);
    if (census->impossible || census->too_many || census->count > MAX_MASK_CLASSES ||
        census->pixels + census->ignored < 1.5 * census->runs)
        return td_fail(err, TD_BAD_DATA,
                       "%s: the targets are no masks, which have areas of at most %d different "
                       "whole values, one for each class; for pictures, give --task restore",
                       source, MAX_MASK_CLASSES);
    if (census->count < 2)
        return td_fail(
            err, TD_BAD_DATA,
            "%s: the masks show %s; segmentation needs two or more, and does not read alpha",
            source, census->count ? "only one class" : "no class");
    if (numbers_objects(census))
        findings_warn(findings, "the masks seem to number objects, but each value is taken for a "
                                "class; give all objects of one kind the same value");
    findings->output_classes = census->count;
    if (!are_numbers(census, census->count))
        findings->masks.values = list_values(findings, census);
    measure_classes(census, false, &findings->masks);
    warn_of_strays(findings, census);
    warn_of_transparency(findings, census);
    return TD_OK;
}

enum td_status masks_conclude(struct findings *findings, struct td_error *err)
{
    struct mask_census census = *mask_readings_choose(&findings->mask_readings);
    const char *source = findings->places[SPLIT_TRAIN].inputs;
    bool asked = findings->asked.goal == GOAL_SEGMENT, named = named_as_masks(findings);
    bool plain = census.count > 1 && looks_like_masks(&census);
    bool fitting = findings_enlargement(findings) == 1;
    if (!asked && census.pixels > 0 && (plain ? !fitting : named))
        findings_warn(findings,
                      "the targets are taken as pictures, though they %s like masks; give --task "
                      "segment or --task restore",
                      plain ? "look" : "are named");
    if (!asked && !(plain && fitting))
        return TD_OK;
    if (!fitting)
        return td_fail(err, TD_BAD_DATA, "%s: its pictures are up to %s, but their masks up to %s",
                       source, shape_format(findings->input.most).text,
                       shape_format(findings->target.most).text);
    if (!asked && !named)
        findings_warn(findings, "the targets have so few values that they are taken as masks; give "
                                "--task segment, or --task restore if they are pictures");
    findings->task = TASK_SEGMENT;
    return find_coding(findings, &census, err);
}
