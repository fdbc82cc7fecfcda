#include "daemon/loop/run_directory.h"

#include "daemon/control/run_lock.h"
#include "daemon/control/status.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

static struct td_error err;

TestSuite(run_directory, .init = scratch_enter, .fini = scratch_leave);

static void publish(struct run_directory *run, const char *state)
{
    json_t *status = json_pack("{s:i, s:s}", "format_version", 1, "state", state);
    run_directory_publish(run, status);
    json_decref(status);
}

static bool reads_as(const char *state)
{
    json_t *status = json_object();
    assert_ok(status_read("a/run", status, &err));
    bool same = status_is(status, state);
    json_decref(status);
    return same;
}

Test(run_directory, one_daemon_at_a_time)
{
    struct run_directory *run, *second;
    cr_assert_eq(run_lock_probe("a/run"), LOCK_ABSENT);
    assert_ok(run_directory_open("a/run", &run, &err));
    cr_assert_eq(run_lock_probe("a/run"), LOCK_HELD);
    assert_fails(run_directory_open("a/run", &second, &err), TD_BAD_JOB, "in use");
    cr_assert_eq(run_lock_probe("a/run"), LOCK_HELD);
    run_directory_close(run);
    cr_assert_eq(run_lock_probe("a/run"), LOCK_FREE);
}

Test(run_directory, a_file_in_the_way_is_the_job_s_fault)
{
    struct run_directory *run;
    scratch_write_text("a", "");
    assert_fails(run_directory_open("a", &run, &err), TD_BAD_JOB, "Not a directory");
    assert_fails(run_directory_open("a/run", &run, &err), TD_BAD_JOB, "Not a directory");
}

Test(run_directory, a_daemon_that_never_said_how_it_ended_is_dead)
{
    struct run_directory *run;
    assert_ok(run_directory_open("a/run", &run, &err));
    cr_assert(reads_as("starting"));
    run_directory_close(run);
    cr_assert(reads_as("dead"));

    assert_ok(run_directory_open("a/run", &run, &err));
    publish(run, "running");
    run_directory_close(run);
    cr_assert(reads_as("dead"));
}

Test(run_directory, the_last_status_wins)
{
    struct run_directory *run;
    assert_ok(run_directory_open("a/run", &run, &err));
    for (int i = 0; i < 100; i++)
        publish(run, "running");
    publish(run, "finished");
    run_directory_close(run);
    cr_assert(reads_as("finished"));
}

Test(run_directory, an_unusable_status_file_is_named)
{
    static const char *const cases[][2] = {
        {"{\"state\": ", "status.json:1"},
        {"[]", "not the status"},
        {"{\"format_version\": 2, \"state\": \"finished\"}", "newer release"},
    };
    assert_fails(status_read("a/run", NULL, &err), TD_NO_DAEMON, "no job has run in a/run");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write_text("a/run/status.json", cases[i][0]);
        assert_fails(status_read("a/run", NULL, &err), TD_BAD_DATA, cases[i][1]);
    }
}

Test(run_directory, any_failure_leaves_a_whole_status_and_a_free_lock)
{
    bool reached = true;
    for (long nth = 1; reached; nth++) {
        struct run_directory *run = NULL;
        scratch_write_text("a/run/status.json", "{\"state\": \"stopped\"}");
        fault_arm(FAULT_ANY, nth);
        if (run_directory_open("a/run", &run, &err) == TD_OK)
            publish(run, "finished");
        run_directory_close(run);
        reached = fault_disarm();
        cr_assert_neq(run_lock_probe("a/run"), LOCK_HELD);
        cr_assert(reads_as("finished") || (reached && reads_as("stopped")));
    }
}
