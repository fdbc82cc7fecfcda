#include "trainctl/init/findings.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "pipeline/codec/sound.h"
#include "pipeline/codec/transform.h"
#include "pipeline/import/media.h"

/* The sample, which should take a second or two to decode. */
enum { SAMPLE_PER_CLASS = 48, SAMPLE_IN_ALL = 2000 };
static const double VALUES_PER_CLASS = 1e8, VALUES_IN_ALL = 6e8;

int findings_classes(const struct findings *findings)
{
    return (int)(findings->tallies.size / sizeof(struct tally));
}

struct tally *findings_class(const struct findings *findings, int label)
{
    return (struct tally *)findings->tallies.data + label;
}

enum td_status findings_need_classes(struct findings *findings, int classes, struct td_error *err)
{
    while (findings_classes(findings) < classes && !findings->tallies.failed)
        buffer_append(&findings->tallies, &(struct tally){0}, sizeof(struct tally));
    return buffer_status(&findings->tallies, err);
}

static int lesser(int a, int b)
{
    return a < b ? a : b;
}

static int greater(int a, int b)
{
    return a > b ? a : b;
}

static void measure(struct side *side, const struct appearance *seen)
{
    struct shape shape = seen->shape, least = side->least, most = side->most;
    if (side->count++ == 0)
        least = most = shape;
    side->least =
        (struct shape){lesser(least.height, shape.height), lesser(least.width, shape.width),
                       lesser(least.channels, shape.channels), shape.rank};
    side->most =
        (struct shape){greater(most.height, shape.height), greater(most.width, shape.width),
                       greater(most.channels, shape.channels), shape.rank};
    side->heights += shape.height;
    side->widths += shape.width;
    side->types |= 1u << seen->type;
}

static int enlargement(struct shape input, struct shape target)
{
    int times = target.width / input.width;
    bool whole = target.width == times * input.width && times <= MAX_ENLARGEMENT &&
                 target.height == (int64_t)times * input.height;
    return whole ? times : 0;
}

static void measure_example(struct findings *findings, struct appearance input,
                            struct appearance target)
{
    bool paired = findings->task == TASK_MAP;
    if (paired && findings->kind == SOURCE_IMAGES) {
        int times = (int)lround((double)target.shape.width / input.shape.width);
        findings->trimmed +=
            times <= MAX_ENLARGEMENT && media_trim_pair(&input.shape, &target.shape, times);
    }
    measure(&findings->input, &input);
    if (paired) {
        measure(&findings->target, &target);
        findings->enlargements[enlargement(input.shape, target.shape)]++;
    }
}

static int compare_rates(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    return (a->input.sample_rate > b->input.sample_rate) -
           (a->input.sample_rate < b->input.sample_rate);
}

static struct appearance at_rate(struct appearance sound, int rate)
{
    if (sound.sample_rate)
        sound.shape.width =
            (int)fmin((double)sound_resampled_frames(sound.shape.width, sound.sample_rate, rate),
                      MAX_SOUND_SAMPLES);
    return sound;
}

enum td_status findings_settle_rate(struct findings *findings, struct td_error *err)
{
    TD_TRY(buffer_status(&findings->sounds, err));
    struct sighting *sounds = (struct sighting *)findings->sounds.data;
    size_t count = findings->sounds.size / sizeof *sounds, most = 0;
    if (count == 0)
        return TD_OK;
    qsort(sounds, count, sizeof *sounds, compare_rates);
    for (size_t i = 0, run = 0; i < count; i++) {
        run = i > 0 && compare_rates(&sounds[i - 1], &sounds[i]) == 0 ? run + 1 : 1;
        findings->sample_rate = run >= most ? sounds[i].input.sample_rate : findings->sample_rate;
        most = run > most ? run : most;
    }
    struct side *sides[] = {&findings->input, &findings->target};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        sides[i]->count = 0;
        sides[i]->heights = sides[i]->widths = 0;
    }
    memset(findings->enlargements, 0, sizeof findings->enlargements);
    int rate = findings->sample_rate, others = 0;
    for (const struct sighting *sound = sounds; sound < sounds + count; sound++) {
        measure_example(findings, at_rate(sound->input, rate), at_rate(sound->target, rate));
        others += (sound->input.sample_rate != rate) +
                  (sound->target.sample_rate && sound->target.sample_rate != rate);
    }
    if (others > 0)
        findings_note(findings, "Resampled to the commonest rate, %d Hz: %d sound%s.", rate, others,
                      plural(others));
    return TD_OK;
}

void findings_count(struct findings *findings, const struct sighting *sighting)
{
    measure_example(findings, sighting->input, sighting->target);
    if (sighting->input.sample_rate)
        buffer_append(&findings->sounds, sighting, sizeof *sighting);
    findings->validation_count += sighting->split == SPLIT_VALIDATION ? sighting->pages : 0;
    if (sighting->split != SPLIT_TRAIN)
        return;

    struct tally *own = findings_class(findings, sighting->label);
    int examples = sighting->pages;
    findings->label_changes += findings->all.count > 0 && sighting->label != findings->last_label;
    findings->last_label = sighting->label;
    findings->all.count += examples;
    own->count += examples;
    struct tally *tallies[] = {own, &findings->all};
    for (size_t each = 0; each < COUNT_OF(tallies); each++)
        for (int i = 0; i < FRACTION_COUNT; i++) {
            tallies[each]->held_out[i] += sighting->lot < fraction_at(i) ? examples : 0;
            tallies[each]->held_out_by_name[i] +=
                sighting->lot_by_name < fraction_at(i) ? examples : 0;
        }
    if (source_kind_is_media(findings->kind))
        buffer_append(&findings->lots, &sighting->lot, sizeof sighting->lot);
}

bool findings_want_values(const struct findings *findings, const struct sighting *sighting)
{
    const struct tally *own = findings_class(findings, sighting->label), *all = &findings->all;
    return sighting->split == SPLIT_TRAIN && own->sampled < SAMPLE_PER_CLASS &&
           own->sampled_values < VALUES_PER_CLASS && all->sampled < SAMPLE_IN_ALL &&
           all->sampled_values < VALUES_IN_ALL;
}

static bool channel_varies(const struct samples *picture, size_t channel)
{
    size_t channels = (size_t)picture->shape.channels, count = shape_size(picture->shape);
    size_t bytes = sample_type_info(picture->type).size_bytes;
    const char *data = picture->data;
    for (size_t i = channel + channels; i < count; i += channels)
        if (memcmp(data + i * bytes, data + channel * bytes, bytes) != 0)
            return true;
    return false;
}

static void add_channels(struct side *side, const struct samples *picture)
{
    size_t last = (size_t)picture->shape.channels - 1;
    side->sampled++;
    if ((last != 1 && last != 3) || !channel_varies(picture, last))
        return;
    bool others = false;
    for (size_t channel = 0; channel < last; channel++)
        others = others || channel_varies(picture, channel);
    side->with_extra_channel++;
    side->only_in_extra_channel += !others;
}

double deviation_of(double count, double sum, double squares)
{
    double mean = sum / fmax(count, 1);
    return sqrt(fmax(squares / fmax(count, 1) - mean * mean, 0));
}

static void add_values(struct side *side, const struct samples *samples, struct nodata nodata)
{
    if (side->medium == MEDIUM_PICTURE && side->encoded)
        add_channels(side, samples);
    /* Of a large picture every few values will do; a prime stride meets each channel. */
    size_t count = shape_size(samples->shape), stride = count > 1 << 18 ? 13 : 1;
    double values = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < count; i += stride) {
        double value = sample_get(samples, i);
        if (!isfinite(value) || nodata_marks(nodata, value))
            continue;
        if (side->values++ == 0)
            side->lowest = side->highest = value;
        side->lowest = value < side->lowest ? value : side->lowest;
        side->highest = value > side->highest ? value : side->highest;
        values++;
        sum += value;
        squares += value * value;
    }
    side->sum += sum;
    side->squares += squares;
    double deviation = deviation_of(values, sum, squares);
    if (deviation > 0) {
        side->contrasts++;
        side->contrast_sum += log(deviation);
        side->contrast_squares += pow(log(deviation), 2);
    }
}

void findings_add_values(struct findings *findings, const struct sighting *sighting,
                         struct samples *input, const struct samples *target)
{
    struct tally *tallies[] = {findings_class(findings, sighting->label), &findings->all};
    for (size_t i = 0; i < COUNT_OF(tallies); i++) {
        tallies[i]->sampled++;
        tallies[i]->sampled_values += (double)shape_size(input->shape);
    }
    add_values(&findings->input, input, sighting->input_nodata);
    if (target->data)
        add_values(&findings->target, target, sighting->target_nodata);
    if (findings->task != TASK_CLASSIFY || findings->input.medium != MEDIUM_PICTURE)
        return;
    image_fill_nodata(input, sighting->input_nodata);
    symmetry_add(&findings->symmetry, sighting->label, input);
    thumbnails_offer(&findings->thumbnails, input, sighting->label, tallies[0]->sampled - 1,
                     findings_classes(findings));
}

TD_PRINTF(2, 0) static void add_sentence(struct buffer *list, const char *format, va_list args)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, args);
    buffer_append(list, text, strlen(text) + 1);
}

void findings_note(struct findings *findings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_sentence(&findings->notes, format, args);
    va_end(args);
}

void findings_warn(struct findings *findings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_sentence(&findings->warnings, format, args);
    va_end(args);
}

void findings_free(struct findings *findings)
{
    thumbnails_free(&findings->thumbnails);
    buffer_free(&findings->tallies);
    buffer_free(&findings->lots);
    buffer_free(&findings->categories);
    buffer_free(&findings->sounds);
    buffer_free(&findings->notes);
    buffer_free(&findings->warnings);
    buffer_free(&findings->input.columns);
    buffer_free(&findings->target.columns);
    arena_free(&findings->arena);
}

int findings_enlargement(const struct findings *findings)
{
    int best = 0;
    for (int i = 1; i <= MAX_ENLARGEMENT; i++)
        if (findings->enlargements[i] > findings->enlargements[best])
            best = i;
    return best;
}

bool findings_have_misfits(const struct findings *findings)
{
    int times = findings_enlargement(findings);
    return findings->bad_items > 0 ||
           (times > 0 && findings->enlargements[times] < findings->target.count);
}

double side_mean(const struct side *side)
{
    return side->sum / fmax(side->values, 1);
}

double side_deviation(const struct side *side)
{
    return deviation_of(side->values, side->sum, side->squares);
}

double side_contrast_spread(const struct side *side)
{
    return deviation_of(side->contrasts, side->contrast_sum, side->contrast_squares);
}

struct shape side_typical_shape(const struct side *side)
{
    return (struct shape){(int)lround(side->heights / (double)side->count),
                          (int)lround(side->widths / (double)side->count), side->most.channels,
                          side->most.rank};
}

bool side_has_one_size(const struct side *side)
{
    return side->least.height == side->most.height && side->least.width == side->most.width;
}

enum sample_type side_type(const struct side *side)
{
    enum sample_type type = 0;
    while (type < SAMPLE_TYPE_COUNT && side->types != 1u << type)
        type++;
    return type;
}
