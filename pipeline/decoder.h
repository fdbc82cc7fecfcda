/* From a record to examples, in two parts: parsing is quick and finds most faults; cutting may
 * have to decode a picture. Faults are TD_BAD_DATA, and name the file, record and feature. */
#pragma once

#include "pipeline/element.h"
#include "pipeline/plan.h"
#include "pipeline/record/example_layout.h"
#include "pipeline/tensor_feature.h"

enum tensor_role { ROLE_INPUT, ROLE_TARGET, ROLE_COUNT };

/* Belongs to one thread, and holds the record that it parsed last. */
struct decoder {
    const struct plan *plan;
    struct pipeline_options options; /* the plan's, as stored */
    struct byte_span keys[ROLE_COUNT * TENSOR_KEY_COUNT];
    int key_count, tensor_count;
    struct arena arena;
    struct example_layout layout;

    struct tensor_feature tensors[ROLE_COUNT];
    int32_t label;
    struct target_style style; /* of the target that was converted last */
    struct byte_span record;
    struct buffer record_copy, scratch;
    struct buffer joined[ROLE_COUNT]; /* empty unless the tensor is a list of features */
};

/* After a failure too, the decoder needs freeing. */
enum td_status decoder_init(struct decoder *decoder, const struct plan *plan, struct td_error *err);
void decoder_free(struct decoder *decoder);

/* Borrows `record` until the cut. */
enum td_status decoder_parse(struct decoder *decoder, struct byte_span record,
                             const struct origin *origin, struct td_error *err);
/* Whether the cut will be more than a copy. */
bool decoder_is_slow(const struct decoder *decoder);
/* Copies the record, which ends the borrowing early. */
enum td_status decoder_keep_record(struct decoder *decoder, struct td_error *err);

/* The whole tensor with the job's channels, and its size if it resizes. The caller frees it. */
enum td_status decoder_convert(struct decoder *decoder, enum tensor_role role, struct samples *out,
                               struct td_error *err);
/* Loads each element with the example of the record that its origin asks for. */
enum td_status decoder_cut(struct decoder *decoder, struct element *const *elements, int count,
                           struct td_error *err);
