#include "session/tiler.h"

#include <math.h>

#include "base/random.h"
#include "session/derived.h"
#include "tests/support/scratch.h"

#define LAYER(name, keys) "[layer " name "]\n" keys "\n"
#define CONV(name, kernel, more)                                                                   \
    LAYER(name, "type = conv2d\nfilters = 2\nactivation = tanh\nkernel = " kernel "\n" more)
#define UP(name, kernel, more)                                                                     \
    LAYER(name, "type = conv2d_transpose\nfilters = 2\nkernel = " kernel "\n" more)
#define POOL(name, keys) LAYER(name, "type = max_pool\n" keys)
#define VALID "padding = valid\n"

struct subject {
    struct arena arena;
    struct job *job;
    struct model *model;
    struct engine *engine;
    struct tiler *tiler;
};

static struct subject open_subject(const char *input, const char *target, const char *layers)
{
    struct subject subject = {0};
    struct td_error err;
    const char *text = arena_printf(&subject.arena,
                                    "[data]\ntrain = d\n[input]\nshape = %s\n[target]\nshape = %s\n"
                                    "[train]\nloss = mse\nbias_init = 0.1\n%s",
                                    input, target, layers);
    assert_ok(job_parse("job", text, &subject.job, &err));
    struct model_request request =
        model_request_for(&subject.job->pipeline, &subject.job->model, false);
    assert_ok(model_create(&request, &subject.model, &err));
    model_initialize(subject.model);
    assert_ok(engine_create(KERNELS_AUTO, 1, &subject.engine, &err));
    cr_assert(takes_any_size(subject.model, &subject.job->pipeline));
    assert_ok(tiler_create(subject.model, subject.engine, PRECISION_FLOAT32, &subject.tiler, &err));
    return subject;
}

static void close_subject(struct subject *subject)
{
    tiler_destroy(subject->tiler);
    engine_destroy(subject->engine);
    model_destroy(subject->model);
    job_destroy(subject->job);
    arena_free(&subject->arena);
}

static int mirror(int position, int size)
{
    position %= 2 * size;
    return position < size ? position : 2 * size - 1 - position;
}

/* The top left `size` of a random one-channel image, mirrored out to `padded`. */
static float *make_image(struct subject *subject, struct shape size, struct shape padded)
{
    float *values = arena_alloc(&subject->arena, shape_size(padded), sizeof *values), *at = values;
    for (int y = 0; y < padded.height; y++)
        for (int x = 0; x < padded.width; x++)
            *at++ = random_uniform(mirror(y, size.height), mirror(x, size.width)) - 0.5f;
    return values;
}

static bool count_tiles(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)activity, (void)done;
    *(uint64_t *)context = total;
    return true;
}

/* The model on the whole of `padded` begins with the tiles' output. Returns their number. */
static uint64_t compare(struct subject *subject, struct shape size, struct shape padded,
                        struct shape *output)
{
    struct td_error err;
    assert_ok(tiler_plan(subject->tiler, size, output, &err));
    float *tiled = arena_alloc(&subject->arena, shape_size(*output), sizeof *tiled);
    for (size_t i = 0; i < shape_size(*output); i++)
        tiled[i] = NAN;
    uint64_t tiles = 0;
    assert_ok(
        tiler_run(subject->tiler, &(struct tiler_image){.values = make_image(subject, size, size)},
                  &(struct tiler_image){.values = tiled}, &(struct progress){count_tiles, &tiles}));

    struct network *network;
    struct network_request request = {subject->model, subject->engine, padded, .max_batch = 1};
    assert_ok(network_create(&request, &network, &err));
    network_load_variables(network);
    const float *whole = network_infer(network, make_image(subject, size, padded), 1);
    struct shape shapes[16];
    assert_ok(model_shapes_for(subject->model, padded, shapes, &err));
    struct shape all = shapes[subject->job->model.layer_count - 1];
    cr_assert(shape_equal(size, padded)
                  ? shape_equal(*output, all)
                  : output->height <= all.height && output->width <= all.width);

    size_t row = (size_t)output->width * all.channels, whole_row = (size_t)all.width * all.channels;
    for (size_t i = 0; i < shape_size(*output); i++)
        if (!(fabsf(tiled[i] - whole[i / row * whole_row + i % row]) < 1e-4f))
            cr_assert_fail("%s: row %zu, value %zu", shape_format(size).text, i / row, i % row);
    network_destroy(network);
    return tiles;
}

static struct shape grey(int height, int width)
{
    return shape_of_image(height, width, 1);
}

Test(tiler, tiles_equal_the_whole_image)
{
    /* Each takes inputs whose sides exceed those of training by a multiple of 12. */
    static const struct {
        int side;
        const char *target, *layers;
    } cases[] = {
        {24, "24x24x2", CONV("a", "3", "") CONV("b", "7", "") CONV("c", "4x2", "")},
        {24, "16x20x2", CONV("a", "5", VALID) CONV("b", "5x1", VALID)},
        {24, "6x6x2", CONV("a", "5", "stride = 2") CONV("b", "3", "stride = 2")},
        {25, "9x9x2", CONV("a", "4", "stride = 3") CONV("b", "3", "")},
        {24, "5x5x2",
         CONV("a", "4", "stride = 2\n" VALID) POOL("b", "size = 3\nstride = 2\n" VALID)},
        {24, "48x48x2", CONV("a", "3", "") UP("b", "5", "stride = 2")},
        {24, "72x72x2", UP("a", "2", "stride = 3") CONV("b", "3", "")},
        {24, "25x25x2", CONV("a", "3", "stride = 2") UP("b", "3", "stride = 2\n" VALID)},
        {24, "36x36x2",
         LAYER("a", "type = avg_pool\nsize = 3\nstride = 2") UP("b", "4", "stride = 3")},
        {24, "20x20x2", CONV("a", "5", VALID) POOL("b", "size = 2") UP("c", "4", "stride = 2")},
        {24, "24x24x2",
         CONV("a", "3", "dilation = 3x5") CONV("b", "3", "groups = 2\ndilation = 2")},
        {24, "6x6x2",
         CONV("a", "7", "stride = 2\npadding = 3") POOL("b", "size = 3\nstride = 2\npadding = 1")},
        {24, "30x22x2", CONV("a", "3", "padding = 4x0")},
        {24, "48x48x2", UP("a", "4", "stride = 2\npadding = 1")},
        {24, "72x96x2",
         CONV("a", "1", "") LAYER("b", "type = upsample\nfactor = 3x4\ninterpolation = bilinear")},
        {24, "24x24x2",
         CONV("a", "3", "stride = 2") LAYER("b", "type = upsample")
             LAYER("c", "type = layer_norm\nepsilon = 1")},
        {24, "48x48x2",
         LAYER("a", "type = conv2d\nkernel = 3\nfilters = 8") LAYER("b", "type = pixel_shuffle")
             CONV("c", "3", "")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int side = cases[i].side;
        struct subject subject =
            open_subject(shape_format(grey(side, side)).text, cases[i].target, cases[i].layers);
        struct shape output, large = grey(side + 12 * 43, side + 12 * 50),
                             low = grey(side, side + 12 * 300);
        cr_assert_geq(compare(&subject, large, large, &output), 4, "case %zu", i);
        cr_assert_geq(compare(&subject, low, low, &output), 2, "case %zu", i);
        close_subject(&subject);
    }
}

Test(tiler, a_unet_takes_any_size)
{
    struct subject subject =
        open_subject("16x16x1", "16x16x2",
                     CONV("a", "3", "") POOL("b", "size = 2") CONV("c", "3", "")
                         POOL("d", "size = 2") CONV("e", "5", "") UP("f", "3", "stride = 2")
                             LAYER("g", "type = add\nfrom = f c") UP("h", "2", "stride = 2")
                                 LAYER("i", "type = concat\nfrom = a h") CONV("j", "3", ""));
    const struct shape sizes[] = {grey(1, 1), grey(2, 3), grey(17, 16), grey(601, 335),
                                  grey(322, 643)};
    uint64_t tiles = 0;
    for (const struct shape *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        struct shape output, padded = grey((size->height + 3) / 4 * 4, (size->width + 3) / 4 * 4);
        tiles = compare(&subject, *size, padded, &output);
        cr_assert(shape_equal(output, shape_of_image(size->height, size->width, 2)));
    }
    cr_assert_geq(tiles, 4);
    close_subject(&subject);
}

Test(tiler, a_long_sound_has_no_seams)
{
    struct subject subject = open_subject(
        "1x400x1", "1x400x2", CONV("a", "1x9", "stride = 1x4") UP("b", "1x16", "stride = 1x4"));
    struct shape output;
    cr_assert_geq(compare(&subject, grey(1, 200001), grey(1, 200004), &output), 3);
    cr_assert_eq(output.width, 200001);
    close_subject(&subject);
}

Test(tiler, sizes_that_cannot_pass_are_bad_data)
{
    struct subject subject =
        open_subject("16x16x1", "24x24x2", CONV("a", "5", VALID) UP("b", "2", "stride = 2"));
    struct td_error err;
    struct shape output;
    cr_assert_eq(tiler_plan(subject.tiler, grey(4, 100), &output, &err), TD_BAD_DATA);
    cr_assert(strstr(err.message, "4x100x1 is too small"));
    cr_assert_eq(tiler_plan(subject.tiler, grey(10000, 10000), &output, &err), TD_BAD_DATA);
    cr_assert(strstr(err.message, "256 megapixels"));
    cr_assert_eq(compare(&subject, grey(5, 5), grey(5, 5), &output), 1);
    close_subject(&subject);
}
