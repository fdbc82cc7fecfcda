#include "trainctl/init/masks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/image.h"
#include "trainctl/init/findings.h"
#include "trainctl/init/words.h"

enum {
    NEAR = 8,             /* to either end, for JPEG's noise */
    MOST_UNASKED = 64,    /* values of masks that nobody has called so */
    LEAST_MEAN_RUN = 4,   /* pixels, of those */
    LONGEST_EDGE_RUN = 4, /* on average */
    FIRST_TARGETS = 8,
};

static uint64_t pack(uint64_t red, uint64_t green, uint64_t blue)
{
    return red << 32 | green << 16 | blue;
}

static uint64_t grey(uint64_t value)
{
    return pack(value, value, value);
}

static bool is_grey(uint64_t value)
{
    return value == grey(value >> 32);
}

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
    *out = count == 1 ? grey(parts[0]) : pack(parts[0], parts[1], parts[2]);
    return TD_OK;
}

static void note_value(struct mask_census *census, uint64_t value)
{
    int known = census->hints[(uint8_t)value];
    if (census->values[known] != value)
        for (known = 0; known < census->count && census->values[known] != value;)
            known++;
    census->too_many = known == (int)COUNT_OF(census->values);
    if (known == census->count && !census->too_many)
        census->values[census->count++] = value;
    census->hints[(uint8_t)value] = (uint8_t)known;
}

static void add_run(struct mask_census *census, uint64_t value, double length)
{
    int red = (int)(value >> 32);
    if (!census->too_many)
        note_value(census, value);
    census->coloured |= !is_grey(value);
    census->highest = red > census->highest ? red : census->highest;
    census->pixels += length;
    census->runs++;
    census->dark += red < NEAR ? length : 0;
    census->bright +=
        (red <= UINT8_MAX && red > UINT8_MAX - NEAR) || red > UINT16_MAX - NEAR ? length : 0;
    if (red != 0 && red != UINT8_MAX && red != UINT16_MAX) {
        census->between += length;
        census->between_runs++;
    }
}

/* Alpha is not read, and the colours of a JPEG are only noise. */
static void add_mask(struct mask_census *census, const struct samples *mask, uint64_t ignored)
{
    size_t channels = (size_t)mask->shape.channels, pixels = shape_size(mask->shape) / channels;
    size_t bytes = channels * sample_type_info(mask->type).size_bytes;
    const char *data = mask->data;
    census->impossible |= channels > 4;
    for (size_t i = 0, end; i < pixels && !census->impossible; i = end) {
        for (end = i + 1; end < pixels && memcmp(data + end * bytes, data + i * bytes, bytes) == 0;)
            end++;
        uint64_t value = 0;
        for (size_t k = 0; k < 3; k++) {
            double part = sample_get(mask, i * channels + (channels < 3 || census->lossy ? 0 : k));
            census->impossible |= !(part >= 0 && part <= UINT16_MAX && part == floor(part));
            value = value << 16 | (census->impossible ? 0 : (uint64_t)part);
        }
        if (value != ignored)
            add_run(census, value, (double)(end - i));
    }
}

static int top_of(const struct mask_census *census)
{
    return census->highest > UINT8_MAX ? UINT16_MAX : UINT8_MAX;
}

/* Two classes, as 0 and the top, with at most thin grey edges between them. */
static bool is_two_toned(const struct mask_census *census)
{
    bool thin = census->between <= LONGEST_EDGE_RUN * census->between_runs || census->lossy;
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
    const struct mask_census *census = &findings->masks;
    if (findings->task != TASK_MAP || findings->input.medium != MEDIUM_PICTURE ||
        findings->target.medium != MEDIUM_PICTURE || census->impossible)
        return false;
    return findings->asked.goal == GOAL_SEGMENT ||
           (findings->asked.goal == GOAL_UNSAID &&
            (findings->target.count < FIRST_TARGETS || looks_like_masks(census) ||
             census->dark + census->bright >= 0.8 * census->pixels));
}

enum td_status masks_add(struct findings *findings, const struct content *content,
                         struct td_error *err)
{
    struct byte_span bytes = content->part.bytes;
    struct samples mask = {0};
    uint64_t ignored = UINT64_MAX;
    if (findings->asked.ignore)
        TD_TRY(masks_parse_value(findings->asked.ignore, &ignored, err));
    bool encoded = content->part.form == PART_PICTURE;
    if (encoded && is_grey(ignored == UINT64_MAX ? 0 : ignored))
        TD_TRY(image_decode_indexed(bytes.data, bytes.size, &mask, &(struct palette){0}, err));
    else
        TD_TRY(content_decode(content, &mask, &(int){0}, err));
    findings->masks.lossy |= encoded && format_of_content(bytes.data, bytes.size) == FORMAT_JPEG;
    add_mask(&findings->masks, &mask, ignored);
    free(mask.data);
    return TD_OK;
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Whether the first `count` values are 0, 1 and so on. */
static bool are_numbers(const struct mask_census *census, int count)
{
    return !census->coloured && census->values[count - 1] == grey((uint64_t)count - 1);
}

static const char *list_values(struct findings *findings)
{
    const struct mask_census *census = &findings->masks;
    struct buffer list = {0};
    for (int i = 0; i < census->count; i++) {
        uint64_t value = census->values[i];
        buffer_printf(&list, "%s%d", i ? " " : "", (int)(value >> 32));
        if (census->coloured)
            buffer_printf(&list, ",%d,%d", (uint16_t)(value >> 16), (uint16_t)value);
    }
    const char *text = arena_strdup(&findings->arena, buffer_text(&list));
    findings->arena.failed |= list.failed;
    buffer_free(&list);
    return text;
}

static enum td_status find_coding(struct findings *findings, struct td_error *err)
{
    struct mask_census *census = &findings->masks;
    const char *source = findings->places[SPLIT_TRAIN].inputs;
    qsort(census->values, (size_t)census->count, sizeof *census->values, compare_values);
    findings->coding.ignore = findings->asked.ignore;
    int last = census->count - 1;
    bool marks_unlabelled = !findings->asked.ignore && !census->lossy && last >= 2 &&
                            last < UINT8_MAX / 2 && census->values[last] == grey(UINT8_MAX) &&
                            are_numbers(census, last);
    if (marks_unlabelled) {
        findings->coding.ignore = "255";
        census->count--;
        findings_warn(findings,
                      "the masks hold 255 beside the classes 0 to %d, which is taken to mean "
                      "\"not labelled\"; if so, give --ignore 255",
                      last - 1);
    } else if (!census->impossible && census->count > 1 && is_two_toned(census)) {
        findings->output_classes = 2;
        return TD_OK;
    }
    if (census->lossy)
        return td_fail(err, TD_BAD_DATA,
                       "%s: its masks are JPEGs, which have lost their exact values; export them "
                       "again as PNG",
                       source);
    if (census->impossible || census->too_many || census->count > MAX_MASK_CLASSES ||
        census->pixels < 1.5 * census->runs)
        return td_fail(err, TD_BAD_DATA,
                       "%s: its targets are no masks, which have areas of at most %d different "
                       "whole values; for pictures, give --task restore",
                       source, MAX_MASK_CLASSES);
    if (census->count < 2)
        return td_fail(err, TD_BAD_DATA, "%s: its masks show %s; segmentation needs two or more",
                       source, census->count ? "only one class" : "no class");
    findings->output_classes = census->count;
    if (!are_numbers(census, census->count))
        findings->coding.values = list_values(findings);
    return TD_OK;
}

enum td_status masks_conclude(struct findings *findings, struct td_error *err)
{
    const struct mask_census *census = &findings->masks;
    const char *source = findings->places[SPLIT_TRAIN].inputs;
    bool asked = findings->asked.goal == GOAL_SEGMENT, named = named_as_masks(findings);
    bool plain = census->count > 1 && looks_like_masks(census);
    bool fitting = findings_enlargement(findings) == 1;
    if (!asked && census->pixels > 0 && (plain ? !fitting : named))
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
    return find_coding(findings, err);
}
