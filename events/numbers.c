/* Scalars, histograms and the statistics of variables. */
#include <math.h>
#include <string.h>

#include "events/entry.h"
#include "events/histogram.h"

static bool encode_scalar(const struct entry *entry, struct buffer *scratch)
{
    (void)scratch;
    Events__Value value = EVENTS__VALUE__INIT;
    value.kind_case = EVENTS__VALUE__KIND_SIMPLE_VALUE;
    value.simple_value = *(const float *)entry->payload;
    return entry_emit_value(entry, &value);
}

void summary_scalar(struct event_point at, const char *tag, double value)
{
    entry_submit_copy(at, encode_scalar, tag, &(float){(float)value}, sizeof(float));
}

struct histogram_payload {
    struct moments moments;
    size_t size;
    double numbers[]; /* `size` limits, then as many counts */
};

static bool encode_histogram(const struct entry *entry, struct buffer *scratch)
{
    (void)scratch;
    struct histogram_payload *payload = (void *)entry->payload;
    Events__Histogram histogram = EVENTS__HISTOGRAM__INIT;
    histogram.min = payload->moments.min;
    histogram.max = payload->moments.max;
    histogram.num = payload->moments.count;
    histogram.sum = payload->moments.sum;
    histogram.sum_squares = payload->moments.sum_squares;
    histogram.n_bucket_limit = histogram.n_bucket = payload->size;
    histogram.bucket_limit = payload->numbers;
    histogram.bucket = payload->numbers + payload->size;

    Events__Value value = EVENTS__VALUE__INIT;
    value.kind_case = EVENTS__VALUE__KIND_HISTO;
    value.histo = &histogram;
    return entry_emit_value(entry, &value);
}

static void submit_histogram(struct event_point at, const char *tag,
                             const struct histogram *histogram)
{
    size_t bytes = histogram->size * sizeof(double);
    struct entry *entry =
        entry_create(at, encode_histogram, tag, sizeof(struct histogram_payload) + 2 * bytes);
    if (!entry)
        return;
    struct histogram_payload *payload = (void *)entry->payload;
    payload->moments = histogram->moments;
    payload->size = histogram->size;
    memcpy(payload->numbers, histogram->limits, bytes);
    memcpy(payload->numbers + histogram->size, histogram->counts, bytes);
    entry_submit(entry);
}

void summary_histogram(struct event_point at, const char *tag, const float *values, size_t count)
{
    struct histogram histogram;
    histogram_compute(&histogram, values, count);
    if (histogram.moments.count > 0)
        submit_histogram(at, tag, &histogram);
}

void summary_variable(struct event_point at, const char *name, const float *values, size_t count)
{
    struct histogram histogram;
    histogram_compute(&histogram, values, count);
    struct moments all = histogram.moments;
    if (all.count == 0)
        return;
    double mean = all.sum / all.count;
    double variance = all.min < all.max ? all.sum_squares / all.count - mean * mean : 0;
    const struct {
        const char *name;
        double value;
    } statistics[] = {
        {"mean", mean}, {"stddev", sqrt(fmax(variance, 0))}, {"max", all.max}, {"min", all.min}};

    char tag[TAG_BYTES];
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        snprintf(tag, sizeof tag, "%s/%s", name, statistics[i].name);
        summary_scalar(at, tag, statistics[i].value);
    }
    snprintf(tag, sizeof tag, "%s/histogram", name);
    submit_histogram(at, tag, &histogram);
}
