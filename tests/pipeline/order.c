/* The order of examples, for one process and for several ranks. */
#include "tests/pipeline/rig.h"

RIG_SUITE(order);

static void write_uneven_files(void)
{
    for (int i = 0, first = 0; i < 20; first += i++) {
        char path[16];
        snprintf(path, sizeof path, "%02d", i);
        add_numbered(first, i);
        write_file(path, (enum record_compression)(i % 3));
    }
}

Test(order, depends_on_no_thread_count_capacity_or_encoding)
{
    write_uneven_files();
    rig.options.num_epochs = 2;
    struct drawn expected = draw_all();
    for (int number = 0; number < 190; number++)
        cr_assert_eq(times_drawn(&expected, number), 2);

    const int threads[] = {1, 2, 8}, capacities[] = {11, 12, 50, 1000};
    for (int encoded = 0; encoded < 2; encoded++) {
        rig.encoded = encoded;
        write_uneven_files();
        for (size_t i = 0; i < COUNT_OF(threads) * COUNT_OF(capacities); i++) {
            rig.options.num_threads = threads[i % COUNT_OF(threads)];
            rig.options.capacity = capacities[i / COUNT_OF(threads)];
            struct drawn drawn = draw_all();
            cr_assert(same_order(&drawn, &expected), "case %zu, encoded %d", i, encoded);
        }
    }
}

Test(order, depends_on_the_seed)
{
    write_numbered(2, 50, RECORD_PLAIN);
    struct drawn first = draw_all();
    rig.options.seed++;
    struct drawn second = draw_all();
    cr_assert_not(same_order(&first, &second));
}

/* Stored runs resume into this order, so it may never change. */
Test(order, is_the_one_that_was_released)
{
    write_numbered(18, 3, RECORD_PLAIN);
    struct drawn drawn = draw_all();
    struct buffer text = {0};
    for (int i = 0; i < drawn.count; i += 4)
        buffer_printf(&text, "%d ", drawn.numbers[i]);
    cr_assert_str_eq(text.data, "27 0 39 16 12 25 46 40 35 32 50 10 44 ");
    buffer_free(&text);
}

Test(order, mixes_shards_that_are_sorted_by_class)
{
    write_numbered(4, 100, RECORD_PLAIN);
    struct drawn drawn = draw_all();
    int from_file[4] = {0};
    for (int i = 0; i < 60; i++)
        from_file[drawn.numbers[i] / 100]++;
    for (int file = 0; file < 4; file++)
        cr_assert_geq(from_file[file], 10);
}

Test(order, without_shuffle_is_that_of_the_files)
{
    write_uneven_files();
    rig.options.shuffle = false;
    rig.options.num_epochs = 2;
    struct drawn drawn = draw_all();
    cr_assert_eq(drawn.count, 380);
    for (int i = 0; i < drawn.count; i++)
        cr_assert_eq(drawn.numbers[i], i % 190);
}

Test(order, of_evaluation_is_one_pass_over_the_files_with_a_smaller_final_batch)
{
    write_numbered(3, 11, RECORD_PLAIN);
    rig.request.mode = PIPELINE_EVALUATE;
    rig.options.num_epochs = 0;
    const int limits[] = {0, 1, 10, 12, 100}, counts[] = {33, 1, 10, 12, 33};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        rig.request.max_examples = limits[i];
        struct drawn drawn = draw_all();
        cr_assert_eq(drawn.count, counts[i]);
        for (int j = 0; j < drawn.count; j++)
            cr_assert_eq(drawn.numbers[j], j);
    }
}

static void check_shares(const struct drawn *whole, int ranks)
{
    int examples = 0;
    rig.request.ranks = ranks;
    for (rig.request.rank = 0; rig.request.rank < ranks; rig.request.rank++) {
        start();
        for (int before = 0; before < whole->count; before += rig.batch.global_size) {
            struct drawn share = {0};
            assert_ok(draw(&share, 1));
            cr_assert_leq(abs(share.count * ranks - rig.batch.global_size), ranks - 1);
            cr_assert_eq(memcmp(share.numbers, whole->numbers + before + rig.batch.first,
                                (size_t)share.count * sizeof(int)),
                         0);
            examples += share.count;
        }
        cr_assert_eq(next(), TD_END);
    }
    cr_assert_eq(examples, whole->count);
    rig.request.rank = rig.request.ranks = 0;
}

Test(order, ranks_take_even_shares_of_the_same_batches)
{
    rig.options.allow_smaller_final_batch = true;
    rig.options.num_epochs = 2;
    for (int i = 0; i < 4; i++) {
        rig.encoded = i % 2;
        rig.request.mode = i / 2 ? PIPELINE_EVALUATE : PIPELINE_TRAIN;
        write_numbered(3, 17, RECORD_PLAIN);
        struct drawn whole = draw_all();
        check_shares(&whole, 2);
        check_shares(&whole, 3);
        check_shares(&whole, 7);
    }
}

Test(order, a_position_saved_by_one_rank_suits_any_number)
{
    rig.encoded = true;
    write_numbered(3, 20, RECORD_PLAIN);
    struct drawn whole = draw_all(), drawn = {0};
    rig.request.ranks = 3;
    start();
    assert_ok(draw(&drawn, 4));
    save();
    rig.request.ranks = 0;
    resume();
    drawn = whole;
    drawn.count = 20;
    cr_assert_eq(draw_rest(&drawn), TD_END);
    cr_assert(same_order(&drawn, &whole));
}
