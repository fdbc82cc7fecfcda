#include "base/files.h"

#include <unistd.h>

#include "tests/support/fault.h"
#include "tests/support/scratch.h"

TestSuite(files, .init = scratch_enter, .fini = scratch_leave);

static bool holds(const char *path, const char *text)
{
    struct td_error err;
    struct buffer found = {0};
    assert_ok(read_file(path, 100, &found, &err));
    bool same = strcmp(buffer_text(&found), text) == 0;
    buffer_free(&found);
    return same;
}

Test(files, a_replaced_file_is_the_old_one_or_the_new_whichever_call_fails)
{
    struct td_error err;
    long nth = 1;
    for (;; nth++) {
        scratch_write_text("file", "old");
        fault_arm(FAULT_ANY, nth);
        enum td_status st = replace_file("file", "new", 3, &err);
        bool failed = fault_disarm();
        cr_assert_eq(st != TD_OK, failed, "call %ld", nth);
        cr_assert(holds("file", "new") || (failed && holds("file", "old")), "call %ld", nth);
        cr_assert_not(path_exists("file" ATOMIC_FILE_SUFFIX), "call %ld", nth);
        if (!failed)
            break;
    }
    cr_assert_gt(nth, 4, "it should write, sync, rename and sync again");
}

Test(files, reading_appends_up_to_the_limit)
{
    struct td_error err;
    struct buffer text = {0};
    scratch_write_text("five", "12345");
    assert_ok(read_file("five", 5, &text, &err));
    assert_ok(read_file("five", 5, &text, &err));
    cr_assert_str_eq(buffer_text(&text), "1234512345");
    assert_fails(read_file("five", 4, &text, &err), TD_BAD_DATA, "five: larger than the limit");
    assert_fails(read_file("/dev/zero", 1 << 17, &text, &err), TD_BAD_DATA, "limit of 128.0 KiB");
    assert_fails(read_file("absent", 4, &text, &err), TD_BAD_DATA, "absent: No such file");
    buffer_free(&text);
}

Test(files, a_tree_is_made_and_removed_without_following_links)
{
    struct td_error err;
    assert_ok(make_directories("a/b/c", &err));
    assert_ok(make_directories("a/b/c", &err));
    scratch_write_text("kept/file", "text");
    cr_assert_eq(symlink("../../../kept", "a/b/c/link"), 0);
    cr_assert(path_exists("a/b/c/link/file"));
    assert_ok(remove_tree("a", &err));
    cr_assert_not(path_exists("a"));
    cr_assert(holds("kept/file", "text"));
    assert_ok(remove_tree("a", &err));
    assert_fails(make_directories("kept/file/below", &err), TD_IO, "kept/file");
}

Test(files, a_path_is_never_cut_short)
{
    struct td_error err;
    char path[PATH_MAX];
    assert_ok(path_format(path, &err, "%*s", PATH_MAX - 1, "x"));
    assert_fails(path_format(path, &err, "%*s", PATH_MAX, "x"), TD_IO, "too long");
}
