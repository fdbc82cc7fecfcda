#include "pipeline/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "pipeline/decoder.h"
#include "pipeline/intake.h"
#include "pipeline/levels.h"
#include "pipeline/record/example.h"

enum { RECORDS_PER_REFILL = 64, CHUNK_VALUES = 4096 };

/* Sums are of differences from each channel's first value, which keeps a large mean from swamping
 * a small deviation. Beyond MAX_CHANNEL_VALUES channels, all count as one. */
struct moments {
    struct tensor_options tensor; /* without mean and stddev */
    struct scaling scaling;
    int channels;
    double count;
    double first[MAX_CHANNEL_VALUES], sum[MAX_CHANNEL_VALUES], squares[MAX_CHANNEL_VALUES];
};

/* How often two examples in one stretch of the order share their class. */
struct mixing {
    int stretch, seen;
    int *counts; /* [classes], in this stretch */
    double pairs, alike;
};

struct surveyor {
    struct plan plan;
    struct element_pool pool;
    struct intake intake;
    struct moments input, target;
    struct mixing mixing;
    bool labels_only;
};

static void moments_init(struct moments *moments, const struct tensor_options *tensor)
{
    moments->tensor = *tensor;
    moments->tensor.mean.count = moments->tensor.stddev.count = 0;
    moments->channels = tensor->shape.channels <= MAX_CHANNEL_VALUES ? tensor->shape.channels : 1;
}

static void moments_add(struct moments *moments, const struct samples *samples,
                        struct levels levels)
{
    levels_scaling(&moments->scaling, &moments->tensor, samples->type, levels);
    size_t total = shape_size(samples->shape), channels = (size_t)moments->channels;
    size_t chunk = CHUNK_VALUES / channels * channels;
    size_t sample_bytes = sample_type_info(samples->type).size_bytes;
    float values[CHUNK_VALUES];
    for (size_t start = 0; start < total; start += chunk) {
        size_t count = total - start < chunk ? total - start : chunk;
        scaling_apply(&moments->scaling, (char *)samples->data + start * sample_bytes, count,
                      values);
        for (size_t channel = 0; channel < channels; channel++) {
            if (moments->count == 0)
                moments->first[channel] = values[channel];
            double sum = 0, squares = 0;
            for (size_t i = channel; i < count; i += channels) {
                double difference = values[i] - moments->first[channel];
                sum += difference;
                squares += difference * difference;
            }
            moments->sum[channel] += sum;
            moments->squares[channel] += squares;
        }
        moments->count += (double)count / (double)channels;
    }
}

static void moments_finish(const struct moments *moments, struct channel_values *mean,
                           struct channel_values *stddev)
{
    if (moments->count == 0)
        return;
    mean->count = stddev->count = moments->channels;
    for (int channel = 0; channel < moments->channels; channel++) {
        double offset = moments->sum[channel] / moments->count;
        double variance = moments->squares[channel] / moments->count - offset * offset;
        mean->values[channel] = (float)(moments->first[channel] + offset);
        float deviation = (float)sqrt(variance);
        stddev->values[channel] = deviation > 0 ? deviation : 1;
    }
}

static void mixing_add(struct mixing *mixing, int classes, int32_t label)
{
    if (mixing->seen == mixing->stretch) {
        memset(mixing->counts, 0, (size_t)classes * sizeof *mixing->counts);
        mixing->seen = 0;
    }
    mixing->alike += mixing->counts[label]++;
    mixing->pairs += mixing->seen++;
}

/* Compares the chance that two examples in a stretch are alike with that of any two. The first
 * ratio shows sorting among few classes, the second among many. */
static double mixing_finish(const struct mixing *mixing, const struct survey *survey, int classes)
{
    double records = (double)survey->records, alike = 0;
    for (int i = 0; i < classes; i++)
        alike += (double)survey->class_counts[i] * (double)(survey->class_counts[i] - 1);
    if (mixing->alike < 100) /* too few to tell from chance */
        return 0;
    double near = mixing->alike / mixing->pairs, anywhere = alike / (records * (records - 1));
    return near <= anywhere ? 0 : fmax((near - anywhere) / (1 - anywhere), 1 - anywhere / near);
}

struct stated_sides {
    int64_t height, width;
};

static bool ends_with(struct byte_span key, const char *suffix)
{
    size_t size = strlen(suffix);
    return key.size >= size && memcmp(key.data + key.size - size, suffix, size) == 0;
}

static void note_side(void *context, struct byte_span key, const struct feature *feature)
{
    struct stated_sides *sides = context;
    if (feature->kind != FEATURE_INT64 || feature->count != 1)
        return;
    if (ends_with(key, "height") || ends_with(key, "rows"))
        feature_copy_int64s(feature, &sides->height);
    else if (ends_with(key, "width") || ends_with(key, "cols"))
        feature_copy_int64s(feature, &sides->width);
}

/* Raw bytes fit either way round, so only what the first record says beside them can tell. */
static enum td_status check_sides(const struct plan *plan, bool *swapped, struct td_error *err)
{
    struct shape shape = plan->options.input.shape;
    if (shape.height == shape.width || plan->options.fit != FIT_EXACT)
        return TD_OK;
    struct record_reader *reader = NULL;
    struct record record;
    struct stated_sides sides = {0};
    enum td_status st = record_reader_open(plan->files.source.files[0].path, &reader, err);
    if (st == TD_OK)
        st = record_reader_next(reader, &record, err);
    if (st == TD_OK)
        st = example_visit((struct byte_span){record.data, record.size}, note_side, &sides, err);
    record_reader_close(reader);
    *swapped = sides.height == shape.width && sides.width == shape.height;
    return st == TD_NO_MEMORY ? st : TD_OK; /* the pass itself reports bad data */
}

/* TD_END once `style` is known. A mask of class 0 alone does not show how the others are stored. */
static enum td_status look_at_style(struct decoder *decoder, const struct record *record,
                                    struct target_style *style, struct td_error *err)
{
    struct samples mask = {0};
    enum td_status st = decoder_parse(decoder, (struct byte_span){record->data, record->size},
                                      &(struct origin){0}, err);
    if (st == TD_OK)
        st = decoder_convert(decoder, ROLE_TARGET, &mask, err);
    if (st == TD_OK)
        *style = decoder->style;
    for (size_t i = 0; st == TD_OK && i < shape_size(mask.shape); i++)
        st = ((const uint8_t *)mask.data)[i] > 1 ? TD_END : TD_OK;
    free(mask.data);
    return st == TD_BAD_DATA ? TD_OK : st; /* the pass itself reports bad data */
}

static enum td_status find_style(const struct plan *plan, struct target_style *style,
                                 struct td_error *err)
{
    struct decoder decoder;
    enum td_status st = decoder_init(&decoder, plan, err);
    for (int i = 0; st == TD_OK && i < plan->files.source.file_count; i++) {
        struct record_reader *reader = NULL;
        struct record record;
        enum td_status reading = record_reader_open(plan->files.source.files[i].path, &reader, err);
        while (st == TD_OK && reading == TD_OK &&
               (reading = record_reader_next(reader, &record, err)) == TD_OK)
            st = look_at_style(&decoder, &record, style, err);
        record_reader_close(reader);
        st = reading == TD_NO_MEMORY ? reading : st;
    }
    decoder_free(&decoder);
    return st == TD_END ? TD_OK : st;
}

static enum td_status set_up(struct surveyor *s, const struct survey_request *request,
                             struct survey *out, struct td_error *err)
{
    const struct pipeline_options *options = request->options;
    struct plan *plan = &s->plan;
    plan->options = *options;
    if (request->problem)
        plan->options.data.on_error = ON_ERROR_SKIP;
    plan->shuffle = options->shuffle;
    plan->cut = request->labels_only && !target_of(options)->count ? CUT_NOTHING : CUT_WHOLE;
    plan->passes = plan->crops = plan->window = plan->ranks = 1;
    plan->batch_size = RECORDS_PER_REFILL;
    bool large = plan->cut == CUT_WHOLE && options->fit == FIT_CROP;
    plan->prefetch = options->num_threads + (large ? 1 : RECORDS_PER_REFILL);
    s->intake = (struct intake){
        .plan = plan, .pool = &s->pool, .skipped = request->problem, .context = request->context};
    moments_init(&s->input, &options->input);
    moments_init(&s->target, &options->target);

    s->labels_only = request->labels_only;
    if (options->classes > 0) {
        int window = options->shuffle ? options->min_after_dequeue + 1 : 1;
        s->mixing.stretch = window > options->batch_size ? window : options->batch_size;
        s->mixing.counts = calloc((size_t)options->classes, sizeof *s->mixing.counts);
        out->class_counts = calloc((size_t)options->classes, sizeof *out->class_counts);
        if (!s->mixing.counts || !out->class_counts)
            return td_no_memory(err);
    }
    TD_TRY(file_queue_init(&plan->files, request->source, err));
    TD_TRY(check_sides(plan, &out->sides_swapped, err));
    if (target_of(options)->encode)
        TD_TRY(find_style(plan, &out->style, err));
    TD_TRY(element_pool_init(&s->pool, (size_t)plan->prefetch + 2, err));
    struct producers_request producers = {
        .plan = plan, .pool = &s->pool, .from = &s->intake.position.at};
    return producers_start(&producers, &s->intake.producers, err);
}

static void add_example(struct surveyor *s, const struct element *element, struct survey *out)
{
    const struct pipeline_options *options = &s->plan.options;
    out->records++;
    if (target_is_label(options)) {
        out->class_counts[element->label]++;
        mixing_add(&s->mixing, options->classes, element->label);
    } else if (options->classes > 0) {
        target_of(options)->count(&element->target, options->classes, out->class_counts);
    }
    if (s->labels_only)
        return;
    struct levels levels = options->normalize ? element->levels : LEVELS_UNCHANGED;
    moments_add(&s->input, &element->input, levels);
    if (!target_of(options)->discrete)
        moments_add(&s->target, options->target_is_input ? &element->input : &element->target,
                    levels_of_target(options, levels));
}

static enum td_status read_all(struct surveyor *s, const struct survey_request *request,
                               struct survey *out, struct td_error *err)
{
    int64_t most = request->max_records > 0 ? request->max_records : INT64_MAX;
    int64_t known = file_queue_records(&s->plan.files);
    double size_bytes = (double)file_queue_size_bytes(&s->plan.files);
    while (out->records < most) {
        struct element *element;
        TD_TRY(intake_next(&s->intake, &element, err));
        add_example(s, element, out);
        if (request->hash_inputs) {
            uint64_t hash =
                hash_extend(0, element->input.data, samples_size_bytes(&element->input));
            buffer_append(&out->input_hashes, &hash, sizeof hash);
        }
        element_pool_give(&s->pool, element);
        TD_TRY(buffer_status(&out->input_hashes, err));
        if (s->plan.prefetch > RECORDS_PER_REFILL && out->records % RECORDS_PER_REFILL != 1)
            continue;
        TD_TRY(producers_refill(s->intake.producers, INFINITY, err));
        double bytes_per_record = producers_stats(s->intake.producers).bytes_per_record;
        double total = known >= 0 ? (double)known : size_bytes / fmax(bytes_per_record, 1);
        total = fmax(fmin(total, (double)most), (double)out->records);
        if (!progress_update(request->progress, "Reading the data", (uint64_t)out->records,
                             (uint64_t)total))
            return TD_CANCELLED;
    }
    TD_TRY(intake_look_ahead(&s->intake, err));
    return interleave_ended(&s->intake.position.at, &s->plan) ? TD_END : TD_OK;
}

enum td_status survey_run(const struct survey_request *request, struct survey *out,
                          struct td_error *err)
{
    *out = (struct survey){0};
    struct surveyor *s = calloc(1, sizeof *s);
    if (!s)
        return td_no_memory(err);
    enum td_status st = set_up(s, request, out, err);
    if (st == TD_OK)
        st = read_all(s, request, out, err);
    out->complete = st == TD_END;
    out->bad_records = s->intake.skipped_records;
    if (st == TD_OK || st == TD_END) {
        st = TD_OK;
        moments_finish(&s->input, &out->input_mean, &out->input_stddev);
        moments_finish(&s->target, &out->target_mean, &out->target_stddev);
        out->unmixed = mixing_finish(&s->mixing, out, request->options->classes);
    } else {
        survey_free(out);
    }
    s->plan.cancelled = true;
    producers_destroy(s->intake.producers);
    element_pool_free(&s->pool);
    file_queue_free(&s->plan.files);
    free(s->mixing.counts);
    free(s);
    return st;
}

enum td_status survey_types(const struct pipeline_options *options, const struct source *source,
                            struct found_type *input, struct found_type *target,
                            struct td_error *err)
{
    struct plan plan = {.options = *options, .files.source = *source};
    struct decoder decoder;
    struct record_reader *reader = NULL;
    struct record record;
    enum td_status st = decoder_init(&decoder, &plan, err);
    if (st == TD_OK)
        st = source->file_count ? record_reader_open(source->files[0].path, &reader, err) : TD_END;
    if (st == TD_OK)
        st = record_reader_next(reader, &record, err);
    if (st == TD_OK)
        st = decoder_parse(&decoder, (struct byte_span){record.data, record.size},
                           &(struct origin){0}, err);
    if (st == TD_OK)
        *input = (struct found_type){true, decoder.tensors[ROLE_INPUT].type};
    if (st == TD_OK && !options->classes)
        *target = (struct found_type){true, decoder.tensors[decoder.tensor_count - 1].type};
    record_reader_close(reader);
    decoder_free(&decoder);
    return st == TD_END || st == TD_BAD_DATA ? TD_OK : st; /* training reports bad data */
}

void survey_free(struct survey *survey)
{
    free(survey->class_counts);
    survey->class_counts = NULL;
    buffer_free(&survey->input_hashes);
}
