#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/system.h"
#include "tests/events/read_back.h"
#include "tests/support/fault.h"

TestSuite(files, .init = scratch_enter, .fini = read_back_leave);

static void log_steps(struct event_point *at, int count)
{
    for (int i = 0; i < count; i++, at->step++)
        summary_scalar(*at, "loss", (double)at->step);
}

static void assert_begins_file(Events__Event **events, int64_t step)
{
    cr_assert_str_eq(events[0]->file_version, "brain.Event:2");
    cr_assert_eq(events[1]->session_log->status, EVENTS__SESSION_LOG__STATUS__START);
    cr_assert_eq(events[1]->step, step);
}

static void assert_steps(struct read_back found, int count)
{
    int seen = 0;
    for (int i = 0; i < found.count; i++) {
        const Events__Event *event = found.events[i];
        if (event->summary &&
            (event->step != seen++ || event->summary->value[0]->simple_value != (float)event->step))
            cr_assert_fail("step %d is missing", seen - 1);
    }
    cr_assert_eq(seen, count);
}

Test(files, a_stream_is_created_by_its_first_event)
{
    struct event_point at = open_log(7);
    at.stream = STREAM_TEST;
    summary_scalar(at, "loss", 0);
    event_log_close(at.log);
    cr_assert_not(path_exists("run/train") || path_exists("run/validation"));
    struct read_back found = read_back("run/test");
    cr_assert_eq(found.count, 3);
    assert_begins_file(found.events, 7);
    cr_assert_eq(find_value(found, "loss")->kind_case, EVENTS__VALUE__KIND_SIMPLE_VALUE);
    cr_assert_float_eq(found.events[2]->wall_time, wall_seconds(), 60);
}

Test(files, every_start_makes_a_file_that_sorts_last)
{
    scratch_write_text("run/train/events.out.tfevents.9000000000.zzz", "");
    for (int start = 0; start < 3; start++) {
        struct event_point at = open_log(start);
        log_steps(&at, 1);
        event_log_close(at.log);
    }
    struct read_back found = read_back("run/train");
    cr_assert_eq(found.files, 4);
    for (int start = 0; start < 3; start++)
        assert_begins_file(found.events + 3 * start, start);

    struct td_error err;
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
    gethostname(host, sizeof host - 1);
    assert_ok(path_format(path, &err, "run/train/events.out.tfevents.9000000003.%s", host));
    cr_assert(path_exists(path));
}

static void *sync_often(void *log)
{
    struct td_error err;
    for (int i = 0; i < 5; i++) {
        event_log_flush(log);
        if (event_log_sync(log, &err) != TD_OK || event_log_error(log, &err))
            return log;
    }
    return NULL;
}

Test(files, more_than_the_queue_holds_arrives_in_order_while_others_sync)
{
    struct event_point at = open_log(0);
    pthread_t others[2];
    for (int i = 0; i < 2; i++)
        cr_assert_eq(pthread_create(&others[i], NULL, sync_often, at.log), 0);
    log_steps(&at, 40000);
    for (int i = 0; i < 2; i++) {
        void *failed;
        pthread_join(others[i], &failed);
        cr_assert_null(failed);
    }
    struct td_error err;
    assert_ok(event_log_sync(at.log, &err));
    assert_steps(read_back("run/train"), 40000);
    event_log_close(at.log);
}

static void limit_files(rlim_t size_bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = size_bytes < limit.rlim_max ? size_bytes : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

Test(files, a_write_torn_anywhere_is_completed_later)
{
    struct td_error err;
    for (int room = 0; room < 150; room += 7) {
        struct event_point at = open_log(0);
        limit_files(room);
        log_steps(&at, 3);
        enum td_status st = event_log_sync(at.log, &err);
        limit_files(RLIM_INFINITY);
        assert_fails(st, TD_IO, "writing events to run/train");
        cr_assert(event_log_error(at.log, &err));
        log_steps(&at, 3);
        assert_ok(event_log_sync(at.log, &err));
        cr_assert_not(event_log_error(at.log, &err));
        assert_steps(close_and_read(at), 6);
        assert_ok(remove_tree("run", &err));
    }
}

Test(files, a_lasting_fault_drops_events_instead_of_hoarding_them)
{
    log_set_level(LOG_LEVEL_SILENT);
    struct td_error err;
    scratch_write_text("run/train", "in the way");
    struct event_point at = open_log(0);
    log_steps(&at, 50000);
    assert_fails(event_log_sync(at.log, &err), TD_IO, "run/train");
    assert_ok(remove_tree("run/train", &err));
    assert_ok(event_log_sync(at.log, &err));
    log_steps(&at, 1);
    struct read_back found = close_and_read(at);
    cr_assert(found.count > 10000 && found.count < 40000, "%d", found.count);
    cr_assert_eq(found.events[found.count - 1]->step, 50000);
}

Test(files, a_failed_sync_leads_to_a_new_file_that_forgets_nothing)
{
    struct td_error err;
    struct event_point at = open_log(0);
    log_steps(&at, 1);
    assert_ok(event_log_sync(at.log, &err));
    log_steps(&at, 1);
    fault_arm(FAULT_FSYNC, 1);
    assert_fails(event_log_sync(at.log, &err), TD_IO, "syncing events");
    log_steps(&at, 1);
    struct read_back found = close_and_read(at);
    assert_steps(found, 3);
    assert_begins_file(found.events + 4, 2);
}

Test(files, a_removed_folder_comes_back)
{
    struct td_error err;
    struct event_point at = open_log(0);
    log_steps(&at, 1);
    assert_ok(event_log_sync(at.log, &err));
    assert_ok(remove_tree("run/train", &err));
    assert_ok(event_log_sync(at.log, &err));
    log_steps(&at, 1);
    struct read_back found = close_and_read(at);
    cr_assert_eq(found.count, 3);
    assert_begins_file(found.events, 1);
}

Test(files, a_new_start_replaces_only_our_older_settings)
{
    struct td_error err;
    scratch_write_text("run/events.out.tfevents.1000000000.someone", "");
    for (int start = 0; start < 2; start++) {
        struct event_point at = open_log(start);
        summary_hparams(at.log, &(struct hparam){"rate", NULL, start}, 1, NULL, 0);
        if (start == 1)
            summary_hparams_end(at.log);
        assert_ok(event_log_sync(at.log, &err));
        event_log_close(at.log);
    }
    struct read_back found = read_back("run");
    cr_assert(found.files == 2 && found.count == 5);
    cr_assert(find_value(found, "_hparams_/session_end_info"));
}
