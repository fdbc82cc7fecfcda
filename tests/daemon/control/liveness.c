#include "daemon/loop/liveness.h"

#include <stdatomic.h>

#include "base/system.h"
#include "tests/support/scratch.h"

static atomic_bool spinning, done;

static void *spin(void *unused)
{
    for (spinning = true; !done;)
        continue;
    return unused;
}

/* The test runner's own threads may be awake for a moment. */
static bool looks_stuck(struct liveness *liveness, uint64_t heartbeat, const char *ignored)
{
    for (double deadline = monotonic_seconds() + 10; monotonic_seconds() < deadline;)
        if (!liveness_check(liveness, heartbeat, 0, ignored))
            return true;
    return false;
}

Test(liveness, a_heartbeat_counts_once)
{
    struct liveness liveness = {0};
    cr_assert(liveness_check(&liveness, 1, LONGEST_STEP_SECONDS, ""));
    cr_assert(looks_stuck(&liveness, 1, ""));
}

Test(liveness, a_busy_thread_counts_up_to_a_limit)
{
    struct td_error err;
    struct liveness liveness = {0};
    struct thread thread = {0};
    assert_ok(thread_start(&thread, "worker", spin, NULL, &err));
    while (!spinning)
        sched_yield();
    cr_expect(looks_stuck(&liveness, 0, "worker"));
    cr_expect(liveness_check(&liveness, 0, LONGEST_STEP_SECONDS - 1, ""));
    cr_expect_not(liveness_check(&liveness, 0, 2, ""));
    cr_expect(liveness_check(&liveness, 1, 2, ""));
    done = true;
    thread_join(&thread);
}
