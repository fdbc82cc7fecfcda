#include "base/files.h"
#include "base/log.h"
#include "tests/events/example_network.h"
#include "tests/events/read_back.h"
#include "tests/support/fault.h"

TestSuite(faults, .init = scratch_enter, .fini = read_back_leave);

static const float values[] = {0, 1, 2, 3};

static void log_small_things(struct event_point at)
{
    summary_variable(at, "w", values, 4);
    summary_images(at, "input", values, 1, shape_of_image(2, 2, 1), 0, 0);
    summary_audio(at, "input", values, 1, shape_of_image(1, 4, 1), 8000, -1, 1);
    summary_text(at, "job", "a\nb");
    summary_hparams(at.log, &(struct hparam){"optimizer", "adam", 0}, 1,
                    &(struct hparam_metric){STREAM_TEST, "loss"}, 1);
    summary_hparams_end(at.log);
}

static void log_plot(struct event_point at)
{
    summary_plot(at, "fit", &(struct fit_plot){"x", "y", values, values, 4, values, values, 4});
}

static void log_graph(struct event_point at)
{
    summary_graph(at, &example_graph);
}

static void log_trace(struct event_point at)
{
    summary_trace(at, &example_graph, &example_trace);
}

static size_t graph_size(struct read_back found)
{
    return found.count > 2 ? found.events[2]->graph_def.len : 0;
}

/* Fails each call in turn. The files stay whole, and at most `may_lose` events are missing. */
static void fail_each(unsigned kinds, void (*log_events)(struct event_point), int may_lose)
{
    log_set_level(LOG_LEVEL_SILENT);
    struct td_error err;
    struct event_point at = open_log(0);
    log_events(at);
    struct read_back whole = close_and_read(at);
    size_t whole_graph_size = graph_size(whole);
    long nth = 1;
    for (bool reached = true; reached; nth++) {
        assert_ok(remove_tree("run", &err));
        fault_arm(kinds, nth);
        if (event_log_open("run", (int64_t[STREAM_COUNT]){0}, &at.log, &err) != TD_OK) {
            cr_assert(fault_disarm() && !at.log);
            continue;
        }
        log_events(at);
        enum td_status st = kinds & FAULT_DISK ? event_log_sync(at.log, &err) : TD_OK;
        event_log_close(at.log);
        reached = fault_disarm();
        cr_assert_eq(st != TD_OK, reached && kinds & FAULT_DISK, "call %ld", nth);
        read_back("run");
        struct read_back found = read_back("run/train");
        cr_assert_geq(found.count, whole.count - (reached ? may_lose : 0), "call %ld", nth);
        cr_assert(graph_size(found) == 0 || graph_size(found) == whole_graph_size);
    }
    cr_assert_gt(nth, 4);
}

Test(faults, the_disk_costs_no_event)
{
    fail_each(FAULT_DISK, log_small_things, 0);
}

Test(faults, an_allocation_costs_one_event)
{
    fail_each(FAULT_ALLOCATION | FAULT_THREAD, log_small_things, 1);
}

/* A file's only event takes the two that begin the file with it. */
Test(faults, plots_graphs_and_traces_are_whole_or_missing)
{
    struct td_error err;
    void (*const cases[])(struct event_point) = {log_plot, log_graph, log_trace};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fail_each(FAULT_ALLOCATION, cases[i], 3);
        assert_ok(remove_tree("run", &err));
    }
}
