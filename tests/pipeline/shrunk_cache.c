/* Each test picture is of one grey, which is its label; its target is 100 brighter. */
#include "base/system.h"
#include "pipeline/codec/image.h"
#include "pipeline/pipeline_private.h"
#include "tests/pipeline/rig.h"

enum { PICTURES = 10, PASSES = 3 };

RIG_SUITE(shrunk_cache);

static struct buffer grey_png(int side, int grey)
{
    uint8_t pixels[8 * 8];
    memset(pixels, grey, sizeof pixels);
    struct samples picture = {SAMPLE_UINT8, shape_of_image(side, side, 1), pixels};
    struct buffer bytes = {0};
    assert_ok(image_encode_png(&picture, PNG_EFFORT_FAST, &bytes, &err));
    return bytes;
}

/* Returns what the cache holds at the end. */
static size_t draw_pairs(int side, int passes)
{
    for (int grey = 0; grey < PICTURES; grey++) {
        struct buffer input = grey_png(side, grey), target = grey_png(side, grey + 100);
        add_example(BYTES("x", input.data, input.size), BYTES("label", target.data, target.size));
        buffer_free(&input);
        buffer_free(&target);
        if (grey % 5 == 4)
            write_file(grey < 5 ? "00" : "01", RECORD_PLAIN);
    }
    rig.options.classes = 0;
    rig.options.fit = FIT_RESIZE;
    rig.options.num_epochs = passes;
    rig.options.batch_size = 1;
    int times[PICTURES] = {0};
    for (start(); next() == TD_OK; times[(int)rig.batch.inputs[0] % PICTURES]++)
        cr_assert_eq(rig.batch.targets[3], rig.batch.inputs[0] + 100);
    for (int grey = 0; grey < PICTURES; grey++)
        cr_assert_eq(times[grey], passes);
    return rig.pipeline->shrunk.held_bytes;
}

Test(shrunk_cache, every_pass_gets_the_same_pictures)
{
    cr_assert_gt(draw_pairs(8, PASSES), 0);
}

Test(shrunk_cache, keeps_nothing_that_saves_little)
{
    cr_assert_eq(draw_pairs(3, PASSES), 0);
    cr_assert_eq(draw_pairs(8, 1), 0);
}

Test(shrunk_cache, ranks_together_take_an_eighth_of_the_memory_at_most)
{
    enum { RANKS = 1024 };
    write_numbered(1, RANKS, RECORD_PLAIN);
    rig.options.num_epochs = PASSES;
    rig.options.batch_size = rig.request.ranks = RANKS;
    start();
    cr_assert_gt(rig.pipeline->shrunk.limit_bytes, 0);
    cr_assert_leq(rig.pipeline->shrunk.limit_bytes * RANKS, available_memory_bytes() / 8);
}

Test(shrunk_cache, stops_at_its_limit)
{
    uint8_t pixels[1000] = {7};
    struct samples picture = {SAMPLE_UINT8, shape_of_image(10, 100, 1), pixels};
    struct origin origins[] = {{.file = 0}, {.file = 1}, {.file = 2}};
    struct shrunk_cache cache;
    shrunk_cache_init(&cache, 2500);
    for (int i = 0; i < 4; i++)
        shrunk_cache_offer(&cache, &origins[i > 0 ? i - 1 : 0], 0, &picture); /* the first twice */
    cr_assert_arr_eq(shrunk_cache_find(&cache, &origins[1], 0)->data, pixels, sizeof pixels);
    cr_assert_null(shrunk_cache_find(&cache, &origins[1], 1));
    cr_assert_null(shrunk_cache_find(&cache, &origins[2], 0));
    shrunk_cache_free(&cache);
}
