#include "session/saved_run.h"
#include "tests/support/scratch.h"

TestSuite(format_version, .init = scratch_enter, .fini = scratch_leave);

/* Not TD_BAD_DATA: a run would set a damaged checkpoint aside, and lose its steps. */
Test(format_version, a_later_one_is_refused_before_anything_else_is_read)
{
    struct td_error err;
    const int64_t later = RUN_FORMAT_VERSION + 1;
    const struct bundle_tensor version = {"trainerd/format_version", BUNDLE_INT64,
                                          .size_bytes = sizeof later, .data = &later};
    assert_ok(bundle_write("later", &version, 1, &err));
    struct saved_run run;
    assert_fails(saved_run_open("later", &run, &err), TD_BAD_JOB, "written by a later trainerd");
    saved_run_close(&run);
}
