/* trainerd-mpi: rank 0 is the ordinary daemon, and every other rank is a trainer that follows it.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "daemon/loop/daemon.h"
#include "daemon/mpi/world.h"

/* Every rank reads the job, so that a file missing on one machine stops them all. Where the job
 * leaves `threads` open, ranks that share CPUs divide them. */
static enum td_status load_job(struct daemon_arguments *arguments, int cpus, struct job **job,
                               struct td_error *err)
{
    TD_TRY(
        job_load(arguments->job_path, arguments->overrides, arguments->override_count, job, err));
    if (strcmp(job_find(*job, "run.threads")->value, "auto") != 0 || (*job)->threads == cpus)
        return TD_OK;
    const char **overrides =
        realloc(arguments->overrides, (size_t)(arguments->override_count + 1) * sizeof *overrides);
    if (!overrides)
        return td_no_memory(err);
    static char threads[32];
    snprintf(threads, sizeof threads, "run.threads=%d", cpus);
    overrides[arguments->override_count++] = threads;
    arguments->overrides = overrides;
    job_destroy(*job);
    *job = NULL;
    return job_load(arguments->job_path, overrides, arguments->override_count, job, err);
}

static void ignore_wake(void *context)
{
    (void)context;
}

/* Takes `job`. Rank 0 logs for all, and gives the exit status for all. */
static void follow(struct job *job, struct collective *ranks)
{
    /* A batch system signals every rank, and rank 0 then stops them all at one step. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    log_set_level(LOG_LEVEL_ERROR);

    struct trainer_request request = {.job = job, .ranks = ranks, .wake = ignore_wake};
    struct trainer *trainer = NULL;
    struct td_error err;
    enum td_status st = trainer_start(&request, &trainer, &err);
    if (st != TD_OK) {
        log_error("rank %d: %s", ranks->rank, err.message);
        exit(td_exit_status(st)); /* the launcher then ends the others */
    }
    (void)trainer_join(trainer, &err);
    trainer_destroy(trainer);
}

static int run_rank(struct daemon_arguments *arguments, struct world *world)
{
    struct collective *ranks = world_collective(world);
    struct job *job = NULL;
    struct td_error err;
    enum td_status st = load_job(arguments, world_cpus(world), &job, &err);
    st = collective_agree(ranks, st, &err);
    int exit_status = td_exit_status(st);
    if (st == TD_OK && ranks->rank > 0) {
        follow(job, ranks);
    } else {
        job_destroy(job);
        if (st == TD_OK)
            exit_status = daemon_run(arguments, ranks->size > 1 ? ranks : NULL);
        else if (ranks->rank == 0)
            log_error("%s", err.message);
    }
    ranks->broadcast(ranks, 0, &exit_status, sizeof exit_status, true);
    return exit_status;
}

int main(int argc, char **argv)
{
    struct daemon_arguments arguments;
    struct world *world = NULL;
    struct td_error err;
    enum td_status st = daemon_arguments_parse(argc, argv, &arguments, &err);
    if (st == TD_OK && (arguments.help || arguments.version))
        daemon_arguments_explain(&arguments, "trainerd-mpi");
    else if (st == TD_OK)
        st = world_open(&argc, &argv, &world, &err);
    if (st != TD_OK)
        log_error("%s", err.message);
    int exit_status = st == TD_OK && world ? run_rank(&arguments, world) : td_exit_status(st);
    world_close(world);
    daemon_arguments_free(&arguments);
    return exit_status;
}
