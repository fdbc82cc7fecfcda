#include "model/checkpoint/bundle.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/files.h"
#include "model/checkpoint/locate.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

TestSuite(bundle, .init = scratch_enter, .fini = scratch_leave);

static const int64_t step = 7;
static const float w[] = {1, 2};
static const struct bundle_tensor tensors[] = {
    {.name = "w", .type = BUNDLE_FLOAT, .rank = 1, .sizes = {2}, .size_bytes = 8, .data = w},
    {.name = "global_step", .type = BUNDLE_INT64, .size_bytes = 8, .data = &step},
};

static void assert_file_is(const char *path, const char *hex)
{
    struct td_error err;
    struct buffer file = {0}, found = {0};
    assert_ok(read_file(path, 1000, &file, &err));
    for (size_t i = 0; i < file.size; i++)
        buffer_printf(&found, "%02x", (unsigned char)file.data[i]);
    cr_assert_str_eq(buffer_text(&found), hex, "%s", buffer_text(&found));
    buffer_free(&file);
    buffer_free(&found);
}

Test(bundle, has_the_bytes_that_tensorflow_writes)
{
    struct td_error err;
    assert_ok(bundle_write("c", tensors, 2, &err));
    assert_file_is("c" BUNDLE_DATA_SUFFIX, "07000000000000000000803f00000040");
    assert_file_is(
        "c.index",
        "00000608011a020801000b0b676c6f62616c5f7374657008091200280835bbd79f11"
        "0001117708011204120208022008280835593ce5350000000001000000000bcf2433"
        "000000000100000000c0f2a1b0"
        "00010278003f000000000100000000f84d77f5"
        "4408510e000000000000000000000000000000000000000000000000000000000000000000000000"
        "57fb808b247547db");
}

Test(bundle, many_tensors_span_several_blocks)
{
    enum { COUNT = 3000 };
    struct td_error err;
    struct arena arena = {0};
    struct bundle_tensor *many = arena_alloc(&arena, COUNT, sizeof *many);
    int64_t *values = arena_alloc(&arena, COUNT, sizeof *values);
    for (int i = 0; i < COUNT; i++) {
        values[i] = i;
        many[i] = tensors[1];
        many[i].name = arena_printf(&arena, "layer%d/%0200d", i, i);
        many[i].data = &values[i];
    }
    struct bundle *bundle;
    assert_ok(bundle_write("c", many, COUNT, &err));
    assert_ok(bundle_open("c", &bundle, &err));
    for (int i = 0; i < COUNT; i++) {
        int64_t value;
        assert_ok(bundle_read(bundle, bundle_find(bundle, many[i].name), &value, &err));
        cr_assert_eq(value, i);
    }
    cr_assert_null(bundle_find(bundle, "layer1"));
    bundle_close(bundle);
    arena_free(&arena);
}

/* Returns whether all of it could be read. Whatever can be read must be right. */
static bool reads_right_or_fails(void)
{
    struct td_error err;
    struct bundle *bundle;
    enum td_status st = bundle_open("c", &bundle, &err);
    if (st != TD_OK) {
        cr_assert_eq(st, TD_BAD_DATA);
        return false;
    }
    bool whole = true;
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        const struct bundle_tensor *found = bundle_find(bundle, tensors[i].name);
        char value[8];
        cr_assert(found && found->size_bytes == 8 && found->type == tensors[i].type);
        if (bundle_read(bundle, found, value, &err) == TD_OK)
            cr_assert_arr_eq(value, tensors[i].data, 8);
        else
            whole = false;
    }
    cr_assert_eq(bundle_verify(bundle, &err), whole ? TD_OK : TD_BAD_DATA);
    bundle_close(bundle);
    return whole;
}

Test(bundle, cut_or_changed_anywhere_it_gives_no_wrong_value)
{
    static const char *const paths[] = {"c" BUNDLE_DATA_SUFFIX, "c.index"};
    struct td_error err;
    assert_ok(bundle_write("c", tensors, 2, &err));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct buffer file = {0};
        assert_ok(read_file(paths[i], 1000, &file, &err));
        for (size_t offset = 0; offset < file.size; offset++) {
            scratch_write(paths[i], file.data, offset);
            cr_assert_not(reads_right_or_fails());
            for (int bit = 0; bit < 8; bit += 7) {
                file.data[offset] = (char)(file.data[offset] ^ 1 << bit);
                scratch_write(paths[i], file.data, file.size);
                /* Only the metaindex and the footer hold bytes that nothing depends on. */
                cr_assert(!reads_right_or_fails() || offset >= 68);
                file.data[offset] = (char)(file.data[offset] ^ 1 << bit);
            }
        }
        scratch_write(paths[i], file.data, file.size);
        cr_assert(reads_right_or_fails());
        buffer_free(&file);
    }
}

Test(bundle, stays_readable_once_its_files_are_gone)
{
    struct td_error err;
    struct bundle *bundle;
    assert_ok(bundle_write("c", tensors, 2, &err));
    assert_ok(bundle_open("c", &bundle, &err));
    unlink("c.index");
    unlink("c" BUNDLE_DATA_SUFFIX);
    assert_ok(bundle_verify(bundle, &err));
    bundle_close(bundle);
    assert_fails(bundle_open("c", &bundle, &err), TD_BAD_DATA, "c.index");
}

Test(bundle, a_lack_of_memory_is_not_taken_for_damage)
{
    struct td_error err;
    assert_ok(bundle_write("c", tensors, 2, &err));
    for (long nth = 1;; nth++) {
        struct bundle *bundle;
        fault_arm(FAULT_ALLOCATION, nth);
        enum td_status st = bundle_open("c", &bundle, &err);
        bool failed = fault_disarm();
        bundle_close(bundle);
        cr_assert_eq(st, failed ? TD_NO_MEMORY : TD_OK, "allocation %ld", nth);
        if (!failed)
            break;
    }
}

Test(bundle, is_found_by_any_path_that_people_give)
{
    static const char *const paths[] = {
        "run/checkpoints/m-7",
        "run/checkpoints/m-7.index",
        "run/checkpoints/m-7.meta",
        "run/checkpoints/m-7.data-00000-of-00001",
        "run/checkpoints/checkpoint",
        "run/checkpoints",
        "run",
    };
    struct td_error err;
    char prefix[PATH_MAX];
    scratch_write_text("run/checkpoints/checkpoint", "model_checkpoint_path: \"/moved/m-7\"\n");
    assert_fails(checkpoint_locate("run", prefix, &err), TD_BAD_DATA,
                 "/moved/m-7, which is missing");
    assert_ok(bundle_write("run/checkpoints/m-7", tensors, 2, &err));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_ok(checkpoint_locate(paths[i], prefix, &err));
        cr_assert_str_eq(prefix, "run/checkpoints/m-7");
    }
    assert_ok(bundle_write("run/checkpoints/it's \"é\"-1", tensors, 2, &err));
    static const char *const states[][2] = {
        {"model_checkpoint_path: \"C:\\\\old\\\\it\\'s \\\"\\303\\xa9\\\"-1\"", "it's \"é\"-1"},
        {"model_checkpoint_path: \"C:\\temp\\new\\m-7\"", "m-7"},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        scratch_write_text("run/checkpoints/checkpoint", states[i][0]);
        assert_ok(checkpoint_locate("run", prefix, &err));
        cr_assert_str_eq(prefix + strlen("run/checkpoints/"), states[i][1]);
    }
    assert_fails(checkpoint_locate(".", prefix, &err), TD_BAD_DATA, "no checkpoint");
    cr_assert(is_checkpoint("run") && !is_checkpoint("."));
}
