/* The rules of TensorFlow's queues, runners and coordinator, as a consumer can see them. */
#include <math.h>
#include <sched.h>

#include "base/random.h"
#include "base/system.h"
#include "tests/pipeline/rig.h"

RIG_SUITE(queues);

Test(queues, min_after_dequeue_must_be_below_capacity)
{
    write_numbered(1, 20, RECORD_PLAIN);
    rig.options.capacity = 10;
    assert_fails(outcome(), TD_BAD_JOB, "capacity (10) must be above min_after_dequeue (10)");
    rig.options.capacity = 11;
    cr_assert_eq(draw_all().count, 20);
}

/* The queue as TensorFlow describes it, never fuller than a dequeue needs. */
static struct drawn model_queue(int records, int floor)
{
    struct drawn drawn = {0};
    int slots[100], size = 0, enqueued = 0;
    while (drawn.count < records) {
        while (size <= floor && enqueued < records)
            slots[size++] = enqueued++;
        uint64_t slot = random_below(random_key(rig.options.seed, RANDOM_SHUFFLE),
                                     (uint64_t)drawn.count, (uint64_t)size);
        drawn.numbers[drawn.count++] = slots[slot];
        slots[slot] = slots[--size];
    }
    return drawn;
}

Test(queues, a_dequeue_takes_a_random_slot_and_moves_the_last_into_the_hole)
{
    write_numbered(1, 200, RECORD_PLAIN);
    struct drawn ours = draw_all(), model = model_queue(200, 10);
    cr_assert(same_order(&ours, &model));
}

Test(queues, an_element_leaves_only_if_more_than_min_after_dequeue_are_present)
{
    write_numbered(1, 20, RECORD_PLAIN);
    rig.options.batch_size = 1;
    damage("00", 11 * NUMBERED_RECORD_BYTES + 20);
    struct drawn drawn = {0};
    start();
    cr_assert_eq(draw_rest(&drawn), TD_BAD_DATA);
    cr_assert_eq(drawn.count, 1, "11 elements allow one dequeue");
}

Test(queues, every_slot_is_equally_likely)
{
    enum { SLOTS = 4, TRIES = 400 };
    write_numbered(1, 10, RECORD_PLAIN);
    rig.options.min_after_dequeue = SLOTS - 1;
    struct drawn firsts = {0};
    rig.options.batch_size = rig.options.num_threads = 1;
    for (rig.options.seed = 0; rig.options.seed < TRIES; rig.options.seed++) {
        start();
        assert_ok(draw(&firsts, 1));
    }
    for (int slot = 0; slot < SLOTS; slot++)
        cr_assert_leq(abs(times_drawn(&firsts, slot) - TRIES / SLOTS), 30);
}

Test(queues, closing_lifts_the_floor_and_discards_nothing)
{
    write_numbered(1, 15, RECORD_PLAIN);
    rig.options.min_after_dequeue = 100;
    rig.options.capacity = 101;
    struct drawn drawn = draw_all();
    for (int number = 0; number < 15; number++)
        cr_assert_eq(times_drawn(&drawn, number), 1);
}

Test(queues, seed_0_is_a_seed_like_any_other)
{
    write_numbered(2, 50, RECORD_PLAIN);
    rig.options.seed = 0;
    struct drawn first = draw_all(), second = draw_all();
    cr_assert(same_order(&first, &second));
}

Test(queues, a_batch_of_10_comes_from_capacity_4_and_floor_3)
{
    write_numbered(1, 40, RECORD_PLAIN);
    rig.options.batch_size = 10;
    rig.options.capacity = 4;
    rig.options.min_after_dequeue = 3;
    cr_assert_eq(draw_all().batches, 4);
}

Test(queues, elements_enter_in_arrival_order_and_batches_fill_one_after_another)
{
    rig.encoded = true;
    write_numbered(1, 100, RECORD_PLAIN);
    rig.options.min_after_dequeue = 0;
    rig.options.num_threads = 8;
    struct drawn drawn = draw_all();
    cr_assert_eq(drawn.count, 100);
    for (int i = 0; i < drawn.count; i++)
        cr_assert_eq(drawn.numbers[i], i);
}

Test(queues, closed_and_empty_is_out_of_range_every_time)
{
    write_numbered(1, 20, RECORD_PLAIN);
    rig.options.allow_smaller_final_batch = true;
    cr_assert_eq(draw_all().batches, 4);
    cr_assert_eq(next(), TD_END);
    cr_assert_eq(next(), TD_END);
}

Test(queues, a_part_built_batch_goes_back_into_the_queue)
{
    write_numbered(1, 23, RECORD_PLAIN);
    struct drawn drawn = draw_all();
    cr_assert_eq(drawn.count, 20);
    save();
    rig.options.num_epochs = 5;
    resume();
    cr_assert_eq(draw_rest(&drawn), TD_END);
    for (int number = 0; number < 23; number++)
        cr_assert_eq(times_drawn(&drawn, number), 5);
}

Test(queues, a_batch_is_short_only_once_the_queue_is_closed)
{
    write_numbered(1, 23, RECORD_PLAIN);
    rig.options.allow_smaller_final_batch = true;
    rig.options.num_epochs = 2;
    start();
    for (int i = 0; i < 10; i++) {
        assert_ok(next());
        cr_assert_eq(rig.batch.size, i < 9 ? 5 : 1);
    }
    cr_assert_eq(next(), TD_END);
}

Test(queues, a_cancelling_close_acts_at_once_and_can_be_repeated)
{
    write_numbered(1, 100, RECORD_PLAIN);
    start();
    assert_ok(next());
    for (int i = 0; i < 2; i++) {
        pipeline_cancel(rig.pipeline);
        cr_assert_eq(next(), TD_CANCELLED);
    }
}

static void *cancel(void *pipeline)
{
    pipeline_cancel(pipeline);
    return NULL;
}

Test(queues, a_cancelling_close_wakes_a_blocked_consumer_and_loses_nothing)
{
    rig.encoded = true;
    write_numbered(2, 50, RECORD_PLAIN);
    rig.options.num_epochs = 3;
    struct drawn whole = draw_all();
    for (int batches = 0; batches < 20; batches++) {
        struct drawn drawn = {0};
        struct thread thread = {0};
        start();
        assert_ok(draw(&drawn, batches));
        assert_ok(thread_start(&thread, "cancel", cancel, rig.pipeline, &err));
        enum td_status st = draw_rest(&drawn);
        thread_join(&thread);
        cr_assert(st == TD_CANCELLED || st == TD_END);
        save();
        resume();
        cr_assert_eq(draw_rest(&drawn), TD_END);
        cr_assert(same_order(&drawn, &whole));
    }
}

/* It fails by hanging, which the rig ends. */
Test(queues, producers_blocked_on_a_full_queue_end_with_it)
{
    rig.encoded = true;
    write_numbered(1, 100, RECORD_PLAIN);
    rig.options.num_epochs = 0;
    rig.options.min_after_dequeue = 0;
    rig.options.capacity = 30;
    rig.options.num_threads = 8;
    start();
    while (pipeline_stats(rig.pipeline).queue_size < 15)
        sched_yield();
    pipeline_destroy(rig.pipeline);
    rig.pipeline = NULL;
}

Test(queues, the_file_list_is_fed_once_per_epoch_freshly_shuffled)
{
    enum { FILES = 20 };
    write_numbered(FILES, 1, RECORD_PLAIN);
    rig.options.min_after_dequeue = 0;
    rig.options.num_epochs = 2;
    struct drawn drawn = draw_all();
    cr_assert_eq(drawn.count, 2 * FILES);
    cr_assert(memcmp(drawn.numbers, drawn.numbers + FILES, FILES * sizeof(int)) != 0);
    for (int file = 0; file < FILES; file++)
        cr_assert_eq(times_drawn(&drawn, file), 2);
    drawn.count = FILES;
    for (int file = 0; file < FILES; file++)
        cr_assert_eq(times_drawn(&drawn, file), 1);
}

Test(queues, the_file_name_queue_holds_32_and_runs_ahead_of_the_epoch)
{
    write_numbered(3, 100, RECORD_PLAIN);
    const int epochs[] = {1, 3, 20, 0}, waiting[] = {0, 6, 32, 32};
    for (size_t i = 0; i < COUNT_OF(epochs); i++) {
        rig.options.num_epochs = epochs[i];
        start();
        assert_ok(next());
        cr_assert_eq(pipeline_stats(rig.pipeline).filename_queue_size, waiting[i]);
    }
}

Test(queues, neighbouring_epochs_blend)
{
    write_numbered(1, 30, RECORD_PLAIN);
    rig.options.num_epochs = 2;
    struct drawn drawn = draw_all();
    drawn.count = 30;
    int twice = 0;
    for (int number = 0; number < 30; number++)
        twice += times_drawn(&drawn, number) == 2;
    cr_assert_gt(twice, 0);
}

Test(queues, an_epoch_is_examples_drawn_over_records_per_pass)
{
    write_numbered(2, 21, RECORD_PLAIN);
    rig.options.num_epochs = 3;
    for (int floor = 0; floor < 120; floor += 17) {
        rig.options.min_after_dequeue = floor;
        rig.options.capacity = floor + 9;
        start();
        for (int examples = 5; next() == TD_OK; examples += 5) {
            struct pipeline_stats stats = pipeline_stats(rig.pipeline);
            cr_assert_eq(stats.examples, examples);
            cr_assert_eq((int)stats.epoch, examples / 42, "floor %d, %d", floor, examples);
            cr_assert_float_eq(stats.epoch, examples / 42.0, 0.02);
            cr_assert(examples < 42 || stats.examples_per_pass == 42);
        }
    }
}

Test(queues, unlike_tensorflow_a_restored_job_keeps_its_epoch)
{
    write_numbered(1, 20, RECORD_PLAIN);
    rig.options.num_epochs = 2;
    struct drawn drawn = {0};
    start();
    assert_ok(draw(&drawn, 6));
    save();
    resume();
    cr_assert_float_eq(pipeline_stats(rig.pipeline).epoch, 1.5, 1e-9);
    cr_assert_eq(draw_rest(&drawn), TD_END);
    cr_assert_eq(drawn.count, 40);
}

Test(queues, the_end_of_input_waits_for_the_last_producer)
{
    rig.encoded = true;
    write_numbered(3, 5, RECORD_PLAIN);
    rig.options.num_threads = 16;
    for (int i = 0; i < 10; i++)
        cr_assert_eq(draw_all().count, 15);
}

Test(queues, a_reader_error_is_never_an_out_of_range)
{
    write_numbered(1, 20, RECORD_PLAIN);
    damage("00", 20 * NUMBERED_RECORD_BYTES - 1);
    assert_fails(outcome(), TD_BAD_DATA, "00: record 19");
    assert_fails(next(), TD_BAD_DATA, "00: record 19");
}

Test(queues, the_first_error_in_the_order_wins)
{
    rig.encoded = true;
    add_numbered(0, 20);
    add_example(TEXT("x", "\x89PNG\r\n\x1a\n cut"), INT64S("label", 0));
    add_example(INT64S("label", 0));
    write_file("00", RECORD_PLAIN);
    rig.options.num_threads = 8;
    for (int i = 0; i < 10; i++)
        assert_fails(outcome(), TD_BAD_DATA, "record 20,");
}

Test(queues, an_error_after_a_clean_stop_is_dropped)
{
    write_numbered(1, 40, RECORD_PLAIN);
    damage("00", 20 * NUMBERED_RECORD_BYTES + 20);
    start();
    assert_ok(next());
    pipeline_cancel(rig.pipeline);
    cr_assert_eq(next(), TD_CANCELLED);
}

Test(queues, the_size_for_the_summaries_lies_between_the_floor_and_the_capacity)
{
    write_numbered(1, 200, RECORD_PLAIN);
    start();
    for (int i = 0; i < 30; i++) {
        assert_ok(next());
        int size = pipeline_stats(rig.pipeline).queue_size;
        cr_assert(size >= 10 && size <= 30, "%d", size);
    }
    struct drawn rest = {0};
    cr_assert_eq(draw_rest(&rest), TD_END);
    cr_assert_eq(pipeline_stats(rig.pipeline).queue_size, 0);
}
