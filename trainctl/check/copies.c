#include "trainctl/check/copies.h"

#include <stdlib.h>
#include <string.h>

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static size_t count_of(const struct buffer *hashes)
{
    return hashes->size / sizeof(uint64_t);
}

static size_t count_shared(const struct buffer *hashes, const struct buffer *sorted)
{
    size_t shared = 0;
    for (size_t i = 0; sorted->data && i < count_of(hashes); i++)
        shared += bsearch((const uint64_t *)hashes->data + i, sorted->data, count_of(sorted),
                          sizeof(uint64_t), compare_hashes) != NULL;
    return shared;
}

static const char *source_of(const struct data_options *data, enum split split)
{
    return data->sources[data->sources[split] ? split : SPLIT_TRAIN];
}

/* Whoever names one source twice knows what it shares. */
static bool are_named_alike(const struct data_options *data, enum split a, enum split b)
{
    return data->sources[a] && data->sources[b] && !strcmp(data->sources[a], data->sources[b]);
}

static const char *remedy(const struct data_options *data, enum split a, enum split b)
{
    if (source_of(data, a) != source_of(data, b))
        return "remove them from one of the two";
    if (data->split_by == SPLIT_BY_NAME && !data->group)
        return "split_by = content keeps copies together";
    return "remove the copies, or put them in one `group`";
}

void copies_warn(struct checkup *checkup, void (*warn)(void *checkup, const char *message))
{
    const struct pipeline_options *options = &checkup->job->pipeline;
    for (enum split first = 0; first < SPLIT_TEST; first++) {
        struct buffer *known = &checkup->splits[first].survey.input_hashes;
        if (known->data)
            qsort(known->data, count_of(known), sizeof(uint64_t), compare_hashes);
        for (enum split second = first + 1; second < SPLIT_COUNT; second++) {
            const struct buffer *hashes = &checkup->splits[second].survey.input_hashes;
            size_t shared = count_shared(hashes, known);
            if (shared == 0 || are_named_alike(&options->data, first, second))
                continue;
            struct td_error note;
            td_error_set(
                &note, "%zu of %zu %s %s %s also in the %s data, which flatters the score; %s",
                shared, count_of(hashes), split_name(second),
                options->input.sample_rate ? "sounds" : "pictures", shared == 1 ? "is" : "are",
                first == SPLIT_TRAIN ? "training" : split_name(first),
                remedy(&options->data, first, second));
            warn(checkup, note.message);
        }
    }
}
