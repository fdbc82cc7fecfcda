#include "pipeline/intake.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static bool is_error(const struct intake *intake, const struct element *element)
{
    return element->kind == ELEMENT_FAILURE ||
           (element->kind == ELEMENT_BAD_RECORD &&
            intake->plan->options.data.on_error == ON_ERROR_STOP);
}

static void count_skipped(struct intake *intake, const struct element *element)
{
    intake->plan->files.history[element->origin.file].bad_records++;
    intake->skipped_records++;
    if (intake->skipped)
        intake->skipped(intake->context, buffer_text(&element->storage));
}

enum td_status intake_lost(struct intake *intake, const struct element *element,
                           struct td_error *err)
{
    if (is_error(intake, element))
        return element_error(element, err);
    count_skipped(intake, element);
    return TD_OK;
}

/* A file's bad records come in the same order in every pass, so the Nth is new only if fewer than
 * N have been counted. */
static void note_bad_record(struct intake *intake, const struct element *element)
{
    const struct interleave *at = &intake->position.at;
    if (!intake->first_problem.message[0])
        td_error_set(&intake->first_problem, "%s", buffer_text(&element->storage));
    if (element->origin.crop == intake->plan->crops - 1 &&
        at->lanes[at->turn].bad_records >=
            intake->plan->files.history[element->origin.file].bad_records)
        count_skipped(intake, element);
}

static enum td_status end_pass(struct intake *intake, struct td_error *err)
{
    const char *name = intake->plan->files.source.name;
    int64_t examples = intake->position.pass_examples + intake->position.pass_left_out;
    if (examples == 0 && intake->first_problem.message[0])
        return td_fail(err, TD_BAD_DATA, "%s: no readable records: %s", name,
                       intake->first_problem.message);
    if (examples == 0)
        return td_fail(err, TD_BAD_DATA, "%s: no records: the data is empty", name);
    if (examples < intake->least_pass_examples)
        return td_fail(err, TD_BAD_DATA,
                       "%s: %" PRId64
                       " example%s, fewer than one batch of %d; lower batch_size, or "
                       "set allow_smaller_final_batch = yes",
                       name, examples, plural(examples), intake->least_pass_examples);
    intake->position.last_pass_examples =
        llround(fmax(1, plan_thinned(intake->plan, (double)examples)));
    intake->position.pass_examples = intake->position.pass_left_out = 0;
    return TD_OK;
}

/* Moves past the next element, which the caller has seen to be no error. */
static enum td_status accept(struct intake *intake, struct element *element, struct td_error *err)
{
    struct interleave *at = &intake->position.at;
    producers_take(intake->producers);
    if (interleave_between_passes(at))
        interleave_begin_pass(at, intake->plan);
    if (element->kind == ELEMENT_BAD_RECORD)
        note_bad_record(intake, element);
    interleave_step(at, intake->plan, element);
    if (element->kind == ELEMENT_EXAMPLE) {
        intake->position.pass_examples++;
        return TD_OK;
    }
    if (element->kind == ELEMENT_LEFT_OUT)
        intake->position.pass_left_out += intake->plan->crops;
    element_pool_give(intake->pool, element);
    return interleave_between_passes(at) ? end_pass(intake, err) : TD_OK;
}

enum td_status intake_next(struct intake *intake, struct element **out, struct td_error *err)
{
    do {
        if (interleave_ended(&intake->position.at, intake->plan))
            return TD_END;
        TD_TRY(producers_peek(intake->producers, out, err));
        if (is_error(intake, *out))
            return element_error(*out, err);
        TD_TRY(accept(intake, *out, err));
    } while ((*out)->kind != ELEMENT_EXAMPLE);
    return TD_OK;
}

enum td_status intake_look_ahead(struct intake *intake, struct td_error *err)
{
    const struct interleave *at = &intake->position.at;
    while (!interleave_between_passes(at) && !interleave_ended(at, intake->plan)) {
        struct element *element;
        TD_TRY(producers_peek(intake->producers, &element, err));
        if (element->kind == ELEMENT_EXAMPLE || is_error(intake, element))
            break;
        TD_TRY(accept(intake, element, err));
    }
    return TD_OK;
}
