/* Each allocation and each start of a thread fails in turn. */
#include "pipeline/survey.h"
#include "tests/pipeline/rig.h"
#include "tests/support/fault.h"

RIG_SUITE(faults);

enum { KINDS = FAULT_ALLOCATION | FAULT_THREAD };

static bool is_system_failure(enum td_status st)
{
    return st == TD_NO_MEMORY || st == TD_IO;
}

/* Resumes from `rig.state`, and draws to the end. Whatever fails, the position stays good. */
static bool run_with_fault(long nth, const struct drawn *before, const struct drawn *whole)
{
    static struct drawn drawn;
    drawn = *before;
    struct buffer state = {0};
    rig.request.state = rig.state.data;
    rig.request.state_size = rig.state.size;
    pipeline_destroy(rig.pipeline);
    rig.pipeline = NULL;

    fault_arm(KINDS, nth);
    enum td_status st = pipeline_start(&rig.request, &rig.pipeline, &err);
    if (st == TD_OK)
        st = pipeline_save(rig.pipeline, &state, &err);
    if (st == TD_OK)
        st = draw_rest(&drawn);
    bool reached = fault_disarm();
    cr_assert(st == TD_END || (reached && is_system_failure(st)), "call %ld: %s", nth, err.message);

    if (rig.pipeline) {
        buffer_clear(&state);
        assert_ok(pipeline_save(rig.pipeline, &state, &err));
        pipeline_destroy(rig.pipeline);
        rig.request.state = state.data;
        rig.request.state_size = state.size;
        assert_ok(pipeline_start(&rig.request, &rig.pipeline, &err));
        cr_assert_eq(draw_rest(&drawn), TD_END);
        cr_assert(same_order(&drawn, whole), "call %ld", nth);
    }
    buffer_free(&state);
    return reached;
}

Test(faults, are_errors_that_skip_no_record_and_leave_a_position_to_resume)
{
    rig.options.data.on_error = ON_ERROR_SKIP;
    rig.options.capacity = 12;
    for (int encoded = 0; encoded < 2; encoded++) {
        rig.encoded = encoded;
        write_numbered(2, 12, encoded ? RECORD_PLAIN : RECORD_GZIP);
        add_example(INT64S("label", 1));
        write_file("02", RECORD_PLAIN);
        struct drawn whole = draw_all(), before = {0};
        start();
        assert_ok(draw(&before, 1));
        save();
        long nth = 1;
        while (run_with_fault(nth, &before, &whole))
            nth++;
        cr_assert_gt(nth, 20);
    }
}

Test(faults, in_a_change_of_data_leave_a_position_to_resume)
{
    for (long nth = 1, reached = true; reached; nth++) {
        struct drawn drawn = {0};
        write_numbered(2, 10, RECORD_PLAIN);
        start();
        assert_ok(draw(&drawn, 1));
        add_numbered(100, 5);
        write_file("00b", RECORD_PLAIN);
        fault_arm(KINDS, nth);
        enum td_status st = pipeline_update_source(rig.pipeline, &rig.source, &err);
        reached = fault_disarm();
        cr_assert(st == TD_OK || is_system_failure(st));
        save();
        resume();
        cr_assert_eq(draw_rest(&drawn), TD_END);
        for (int number = 0; number < 20; number++)
            cr_assert_eq(times_drawn(&drawn, number), 1);
    }
}

Test(faults, in_a_survey_are_errors)
{
    rig.encoded = true;
    write_numbered(2, 5, RECORD_ZLIB);
    struct survey_request request = {.options = &rig.options, .source = &rig.source};
    for (long nth = 1, reached = true; reached; nth++) {
        struct survey survey;
        fault_arm(KINDS, nth);
        enum td_status st = survey_run(&request, &survey, &err);
        reached = fault_disarm();
        cr_assert(st == TD_OK ? survey.records == 10 : reached && is_system_failure(st),
                  "call %ld: %s", nth, err.message);
        survey_free(&survey);
    }
}
