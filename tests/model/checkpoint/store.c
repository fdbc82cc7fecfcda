#include "model/checkpoint/store.h"

#include <glob.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "model/checkpoint/locate.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

TestSuite(store, .init = scratch_enter_in_memory, .fini = scratch_leave);

/* A longer note moves the tensor behind it. */
static enum td_status save_to(struct store *store, int64_t step, const char *note, int64_t best,
                              struct td_error *err)
{
    size_t size = strlen(note) + 1;
    const struct bundle_tensor tensors[] = {
        {.name = "note",
         .type = BUNDLE_UINT8,
         .rank = 1,
         .sizes = {(int64_t)size},
         .size_bytes = size,
         .data = note},
        {.name = "step", .type = BUNDLE_INT64, .size_bytes = sizeof step, .data = &step},
    };
    return store_save(store, step, best, tensors, 2, err);
}

static enum td_status save(int64_t step, const char *note, int keep, int64_t best,
                           struct td_error *err)
{
    struct store store;
    TD_TRY(store_open(&store, ".", keep, err));
    enum td_status st = save_to(&store, step, note, best, err);
    store_close(&store);
    return st;
}

static void read_newest_note(char note[static 16])
{
    struct td_error err;
    char prefix[PATH_MAX];
    struct bundle *bundle;
    int64_t *steps;
    int count;
    assert_ok(store_list("checkpoints", &steps, &count, &err));
    cr_assert_gt(count, 0);
    assert_ok(store_prefix("checkpoints", steps[0], prefix, &err));
    assert_ok(bundle_open(prefix, &bundle, &err));
    assert_ok(bundle_verify(bundle, &err));
    assert_ok(bundle_read(bundle, bundle_find(bundle, "note"), note, &err));
    bundle_close(bundle);
    free(steps);
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

Test(store, keeps_the_newest_and_the_best_and_lists_them)
{
    struct td_error err;
    scratch_write_text("checkpoints/model.ckpt-3" BUNDLE_DATA_SUFFIX, "of a killed save");
    scratch_write_text("checkpoints/model.ckpt-4.index.tmp", "of a killed save");
    scratch_write_text("checkpoints/model.ckpt-05.index", "the user's");
    for (int64_t step = 8; step <= 12; step++)
        assert_ok(save(step, "", 2, 9, &err));
    struct buffer text = {0};
    assert_ok(read_file("checkpoints/checkpoint", 1000, &text, &err));
    cr_assert_str_eq(text.data, "model_checkpoint_path: \"model.ckpt-12\"\n"
                                "all_model_checkpoint_paths: \"model.ckpt-9\"\n"
                                "all_model_checkpoint_paths: \"model.ckpt-11\"\n"
                                "all_model_checkpoint_paths: \"model.ckpt-12\"\n");
    cr_assert_eq(count_files("checkpoints/*"), 3 * 2 + 2);
    cr_assert(path_exists("checkpoints/model.ckpt-05.index"));
    buffer_free(&text);
}

static int count_listed(void)
{
    struct td_error err;
    struct buffer text = {0};
    assert_ok(read_file("checkpoints/checkpoint", 100000, &text, &err));
    int count = 0;
    for (const char *at = text.data; (at = strstr(at, "all_model")); at++)
        count++;
    buffer_free(&text);
    return count;
}

Test(store, among_many_a_save_neither_searches_the_folder_nor_lists_them_all)
{
    enum { KEEP = STORE_LISTED_BY_A_SAVE + 20, LAST = KEEP + 30, BEST = 7 };
    struct td_error err;
    struct store store;
    assert_ok(store_open(&store, ".", KEEP, &err));
    for (int step = 1; step <= LAST; step++) {
        if (step == KEEP)
            scratch_write_text("checkpoints/model.ckpt-0.index.tmp", "only a search finds this");
        assert_ok(save_to(&store, step, "", step < BEST ? -1 : BEST, &err));
    }
    cr_assert_eq(count_files("checkpoints/*.tmp"), 1);
    cr_assert_eq(count_listed(), STORE_LISTED_BY_A_SAVE + 1);
    cr_assert_eq(count_files("checkpoints/*.index"), KEEP + 1);
    cr_assert_eq(count_files("checkpoints/*.data-*"), KEEP + 1);
    cr_assert(path_exists("checkpoints/model.ckpt-7.index"));
    cr_assert(path_exists("checkpoints/model.ckpt-31.index"));

    store_close(&store);
    cr_assert_eq(count_files("checkpoints/*.tmp"), 0);
    cr_assert_eq(count_listed(), KEEP + 1);
}

static void fail_each_call_in_turn(int64_t step)
{
    struct td_error err;
    log_set_level(LOG_LEVEL_SILENT);
    for (long nth = 1;; nth++) {
        assert_ok(remove_tree("checkpoints", &err));
        assert_ok(save(1, "old", 1, -1, &err));
        fault_arm(FAULT_ANY, nth);
        enum td_status st = save(step, "the new one", 1, -1, &err);
        bool failed = fault_disarm();
        char note[16];
        read_newest_note(note);
        cr_assert(strcmp(note, "the new one") == 0 || (st != TD_OK && strcmp(note, "old") == 0));
        cr_assert(st == TD_OK || (failed && path_exists("checkpoints/model.ckpt-1.index")));
        cr_assert_eq(count_files("checkpoints/*.tmp"), 0);
        char listed[PATH_MAX];
        assert_ok(checkpoint_locate("checkpoints", listed, &err));
        cr_assert(st == TD_OK ||
                  count_files("checkpoints/*.index") == count_files("checkpoints/*.data-*"));
        if (!failed)
            break;
    }
}

Test(store, a_failed_save_leaves_a_whole_checkpoint)
{
    fail_each_call_in_turn(2);
}

Test(store, a_failed_save_of_the_same_step_leaves_it_whole)
{
    fail_each_call_in_turn(1);
}

Test(store, what_is_set_aside_is_never_listed_pruned_or_overwritten)
{
    struct td_error err;
    for (int round = 0; round < 2; round++) {
        assert_ok(save(5, "", 1, -1, &err));
        assert_ok(store_set_aside_after("checkpoints", 4, &err));
    }
    char note[16];
    assert_ok(save(4, "good", 1, -1, &err));
    read_newest_note(note);
    cr_assert_str_eq(note, "good");
    cr_assert_eq(count_files("checkpoints/*.damaged*"), 4);
}
