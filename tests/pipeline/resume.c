/* Saved positions, and data that changes under a run. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/files.h"
#include "tests/pipeline/rig.h"

RIG_SUITE(resuming);

static void check_resume_at_every_batch(void)
{
    struct drawn whole = draw_all();
    int64_t skipped = pipeline_stats(rig.pipeline).skipped_records;
    struct drawn drawn = {0};
    start();
    do {
        save();
        rig.options.num_threads = 1 + drawn.batches % 3;
        rig.options.capacity = 11 + drawn.batches % 4 * 20;
        resume();
    } while (draw(&drawn, 1) == TD_OK);
    cr_assert_eq(next(), TD_END, "%s", err.message);
    cr_assert(same_order(&drawn, &whole));
    cr_assert_eq(pipeline_stats(rig.pipeline).skipped_records, skipped);
    save();
    resume();
    cr_assert_eq(next(), TD_END);
}

Test(resuming, gives_the_same_batches_from_any_batch)
{
    rig.options.num_epochs = 2;
    for (int i = 0; i < 6; i++) {
        rig.encoded = i % 2;
        rig.options.allow_smaller_final_batch = i < 3;
        write_numbered(i < 2 ? 19 : 3, i < 2 ? 3 : 17, (enum record_compression)(i % 3));
        check_resume_at_every_batch();
    }
    rig.options.shuffle = false;
    check_resume_at_every_batch();
}

Test(resuming, skips_the_same_records_and_counts_them_once)
{
    write_numbered(3, 20, RECORD_PLAIN);
    damage("00", 3);
    damage("01", 7 * NUMBERED_RECORD_BYTES + 20);
    damage("02", 19 * NUMBERED_RECORD_BYTES);
    rig.options.data.on_error = ON_ERROR_SKIP;
    rig.options.num_epochs = 3;
    check_resume_at_every_batch();
    cr_assert_eq(pipeline_stats(rig.pipeline).skipped_records, 3);
}

Test(resuming, can_save_again_before_the_first_batch)
{
    write_numbered(2, 30, RECORD_PLAIN);
    struct drawn whole = draw_all(), drawn = {0};
    start();
    assert_ok(draw(&drawn, 3));
    for (int i = 0; i < 2; i++) {
        save();
        resume();
    }
    cr_assert_eq(draw_rest(&drawn), TD_END);
    cr_assert(same_order(&drawn, &whole));
}

Test(resuming, after_a_bad_record_is_mended_carries_on_as_if_it_never_was)
{
    write_numbered(2, 30, RECORD_PLAIN);
    struct drawn whole = draw_all(), drawn = {0};
    damage("01", 16 * NUMBERED_RECORD_BYTES + 20);
    start();
    cr_assert_eq(draw_rest(&drawn), TD_BAD_DATA);
    save();
    damage("01", 16 * NUMBERED_RECORD_BYTES + 20);
    resume();
    cr_assert_eq(draw_rest(&drawn), TD_END);
    cr_assert(same_order(&drawn, &whole));
}

static uint64_t bytes_read(void)
{
    struct buffer text = {0};
    if (read_file("/proc/self/io", 4096, &text, &err) != TD_OK)
        cr_skip_test("the kernel does not count reads");
    uint64_t bytes = strtoull(text.data + strlen("rchar:"), NULL, 10);
    buffer_free(&text);
    return bytes;
}

Test(resuming, reads_about_one_queue_fill_however_far_the_run_had_come)
{
    enum { RECORDS = 20000 };
    write_numbered(1, RECORDS, RECORD_PLAIN);
    rig.options.batch_size = 100;
    rig.options.min_after_dequeue = 100;
    rig.options.capacity = 200;
    start();
    for (int i = 0; i < RECORDS / 100 * 3 / 4; i++)
        assert_ok(next());
    save();
    cr_assert_lt(rig.state.size, 101 * 24, "positions, not examples");
    uint64_t before = bytes_read();
    resume();
    assert_ok(next());
    cr_assert_lt(bytes_read() - before, RECORDS * NUMBERED_RECORD_BYTES / 5);
}

Test(resuming, works_after_the_files_have_moved)
{
    write_numbered(3, 20, RECORD_PLAIN);
    struct drawn whole = draw_all(), drawn = {0};
    start();
    assert_ok(draw(&drawn, 4));
    save();
    start();
    cr_assert_eq(mkdir("moved", 0777), 0);
    for (int i = 0; i < 3; i++) {
        char path[32];
        snprintf(path, sizeof path, "moved/%02d", i);
        cr_assert_eq(rename(rig.paths[i], path), 0);
        memcpy(rig.paths[i], path, sizeof path);
    }
    resume();
    cr_assert_eq(draw_rest(&drawn), TD_END);
    cr_assert(same_order(&drawn, &whole));
}

Test(resuming, with_more_epochs_equals_a_longer_run_until_the_queue_drains)
{
    write_numbered(2, 20, RECORD_PLAIN);
    rig.options.num_epochs = 3;
    struct drawn whole = draw_all(), drawn = {0};
    rig.options.num_epochs = 1;
    start();
    assert_ok(draw(&drawn, 6));
    save();
    rig.options.num_epochs = 3;
    resume();
    cr_assert_eq(draw_rest(&drawn), TD_END);
    cr_assert(same_order(&drawn, &whole));
}

Test(resuming, with_fewer_epochs_than_were_drawn_ends_at_once)
{
    write_numbered(2, 20, RECORD_PLAIN);
    rig.options.num_epochs = 3;
    struct drawn drawn = {0};
    start();
    assert_ok(draw(&drawn, 9));
    save();
    rig.options.num_epochs = 1;
    resume();
    cr_assert_eq(next(), TD_END);
}

Test(resuming, from_a_changed_state_never_crashes_or_yields_a_wrong_example)
{
    write_numbered(3, 10, RECORD_PLAIN);
    struct drawn drawn = {0};
    start();
    assert_ok(draw(&drawn, 2));
    save();
    int refused = 0;
    for (size_t i = 0; i < 3 * rig.state.size; i++) {
        const char masks[] = {1, 0x40, (char)0x80};
        rig.state.data[i / 3] ^= masks[i % 3];
        pipeline_destroy(rig.pipeline);
        rig.pipeline = NULL;
        rig.request.state = rig.state.data;
        rig.request.state_size = rig.state.size;
        drawn.count = 0;
        enum td_status st = pipeline_start(&rig.request, &rig.pipeline, &err);
        refused += st == TD_BAD_DATA;
        if (st == TD_OK)
            st = draw_rest(&drawn);
        bool newer = st == TD_BAD_JOB && strstr(err.message, "newer trainerd");
        cr_assert(st == TD_END || st == TD_BAD_DATA || newer, "byte %zu: %s", i / 3, err.message);
        rig.state.data[i / 3] ^= masks[i % 3];
    }
    cr_assert_gt(refused, 0);
}

Test(resuming, refuses_a_newer_format)
{
    write_numbered(1, 10, RECORD_PLAIN);
    rig.request.state = "\x08\x02";
    rig.request.state_size = 2;
    assert_fails(pipeline_start(&rig.request, &rig.pipeline, &err), TD_BAD_JOB, "newer trainerd");
}

Test(resuming, counts_a_record_that_was_damaged_meanwhile_once_for_all_its_crops)
{
    write_numbered(1, 20, RECORD_PLAIN);
    rig.options.fit = FIT_CROP;
    rig.options.crops = 8;
    rig.options.batch_size = 1;
    struct drawn drawn = {0};
    start();
    assert_ok(draw(&drawn, 1));
    save();
    start();
    damage("00", 20);
    resume();
    assert_fails(next(), TD_BAD_DATA, "00: record 0, offset 0: data checksum");
    rig.options.data.on_error = ON_ERROR_SKIP;
    rig.options.num_epochs = 2;
    resume();
    cr_assert_eq(draw_rest(&drawn), TD_END);
    cr_assert_eq(pipeline_stats(rig.pipeline).skipped_records, 1);
}

RIG_SUITE(changed_data);

/* A reload and a restart must come to the same. Returns all that was drawn. */
static struct drawn draw_across(void (*change)(void), int batches_before)
{
    struct drawn drawn[2] = {0};
    rig.options.num_epochs = 3;
    for (int restart = 0; restart < 2; restart++) {
        write_numbered(2, 20, RECORD_PLAIN);
        start();
        assert_ok(draw(&drawn[restart], batches_before));
        save();
        change();
        if (restart)
            resume();
        else
            assert_ok(pipeline_update_source(rig.pipeline, &rig.source, &err));
        assert_ok(draw(&drawn[restart], 1));
        save();
        resume();
        cr_assert_eq(draw_rest(&drawn[restart]), TD_END, "%s", err.message);
    }
    cr_assert(same_order(&drawn[0], &drawn[1]));
    return drawn[0];
}

static void add_file(void)
{
    add_numbered(100, 10);
    write_file("00b", RECORD_PLAIN);
}

Test(changed_data, added_files_join_at_the_first_pass_that_has_not_entered_the_window)
{
    const int batches[] = {0, 2, 6, 7, 15}, passes[] = {3, 2, 2, 1, 0};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        struct drawn drawn = draw_across(add_file, batches[i]);
        for (int number = 0; number < 40; number++)
            cr_assert_eq(times_drawn(&drawn, number), 3);
        cr_assert_eq(times_drawn(&drawn, 105), passes[i], "after %d batches", batches[i]);
    }
}

static void rewrite_file(void)
{
    add_numbered(100, 20);
    write_file("01", RECORD_PLAIN);
}

static void remove_file(void)
{
    rig.source.file_count--;
}

Test(changed_data, any_other_change_starts_a_new_pass)
{
    void (*const changes[])(void) = {rewrite_file, remove_file};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct drawn drawn = draw_across(changes[i], 10);
        drawn.count -= 50;
        memmove(drawn.numbers, drawn.numbers + 50, (size_t)drawn.count * sizeof(int));
        for (int number = 0; number < 20; number++) {
            cr_assert_eq(times_drawn(&drawn, number), 2);
            cr_assert_eq(times_drawn(&drawn, 20 + number), 0);
            cr_assert_eq(times_drawn(&drawn, 100 + number), changes[i] == rewrite_file ? 2 : 0);
        }
    }
}

Test(changed_data, is_logged_and_the_same_data_is_not)
{
    write_numbered(2, 20, RECORD_PLAIN);
    capture_log();
    start();
    assert_ok(next());
    void (*const changes[])(void) = {add_file, add_file, rewrite_file};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        changes[i]();
        assert_ok(pipeline_update_source(rig.pipeline, &rig.source, &err));
    }
    const char *log = captured_log();
    cr_assert_eq(occurrences(log, "1 new file, joining at pass 2"), 1, "%s", log);
    cr_assert_eq(occurrences(log, "starting a new pass"), 1);
    cr_assert_eq(occurrences(log, "\n"), 2);
}
