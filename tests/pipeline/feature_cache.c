/* Here an example's one feature is its number. */
#include "pipeline/pipeline_private.h"
#include "tests/pipeline/rig.h"

enum { EXAMPLES = 40, PASSES = 6, PLENTY = 1 << 20 };

static int made;

static void make_numbers(void *context, const float *inputs, int rows, float *const *features)
{
    (void)context;
    for (size_t i = 0; i < (size_t)rows; i++)
        features[i][0] = inputs[4 * i];
    made += rows;
}

static void enter(void)
{
    rig_enter();
    rig.encoded = true;
    rig.options.num_epochs = PASSES;
    write_numbered(2, EXAMPLES / 2, RECORD_PLAIN);
}

static void leave(void)
{
    struct feature_cache *cache = rig.request.features;
    rig_leave();
    feature_cache_destroy(cache);
}

TestSuite(feature_cache, .init = enter, .fini = leave);

static void start_keeping(size_t limit_bytes)
{
    struct feature_maker maker = {.count = 1, .make = make_numbers};
    assert_ok(feature_cache_create(maker, &rig.options, limit_bytes, &rig.request.features, &err));
    start();
}

static void draw_features(struct drawn *drawn, int batches)
{
    for (; batches > 0 && next() == TD_OK; batches--, drawn->batches++) {
        for (size_t i = 0; i < (size_t)rig.batch.size; i++) {
            int number = drawn->numbers[drawn->count++] = (int)rig.batch.features[i][0];
            cr_assert_eq(rig.batch.labels[i], number % 10);
            cr_assert(!rig.batch.inputs || rig.batch.inputs[4 * i] == (float)number);
        }
    }
}

Test(feature_cache, each_example_is_made_once_and_then_not_decoded)
{
    struct drawn plain = draw_all(), kept = {0};
    start_keeping(PLENTY);
    draw_features(&kept, 4 * EXAMPLES / rig.options.batch_size);
    const struct shuffle_queue *queue = &rig.pipeline->queue;
    cr_assert_gt(queue->size, 0);
    for (int i = 0; i < queue->size; i++)
        cr_assert(!queue->window[i]->loaded);
    draw_features(&kept, MOST_DRAWN);
    cr_assert(same_order(&plain, &kept));
    cr_assert(made >= EXAMPLES && made <= EXAMPLES + 2, "only one that a batch has twice: %d",
              made);
}

Test(feature_cache, what_does_not_fit_is_made_in_each_pass)
{
    struct drawn plain = draw_all(), kept = {0};
    start_keeping(1000);
    draw_features(&kept, MOST_DRAWN);
    cr_assert(same_order(&plain, &kept));
    cr_assert(made > EXAMPLES * PASSES / 2 && made < EXAMPLES * (PASSES - 1), "%d", made);
}

Test(feature_cache, inputs_come_when_they_are_wanted_and_a_resume_changes_nothing)
{
    struct drawn plain = draw_all(), kept = {0};
    start_keeping(PLENTY);
    for (int batch = 0; batch < plain.batches; batch++) {
        feature_cache_want_inputs(rig.request.features, batch % 3 == 0);
        draw_features(&kept, 1);
        cr_assert_eq(rig.batch.inputs != NULL, batch % 3 == 0);
        if (batch % 20 == 19) {
            save();
            resume();
        }
    }
    cr_assert(same_order(&plain, &kept));
}

Test(feature_cache, files_that_change_are_not_taken_for_the_old_ones)
{
    struct drawn before = {0}, after = {0};
    start_keeping(PLENTY);
    draw_features(&before, 2 * EXAMPLES / rig.options.batch_size);
    add_numbered(100, EXAMPLES / 2);
    write_file("00", RECORD_PLAIN);
    assert_ok(pipeline_update_source(rig.pipeline, &rig.source, &err));
    draw_features(&after, MOST_DRAWN);
    cr_assert_eq(times_drawn(&after, 0), 0);
    cr_assert_gt(times_drawn(&after, 100), 0);
}
