#include "daemon/loop/daemon.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/control/socket.h"
#include "daemon/loop/loop.h"

static void prepare_process(void)
{
    /* A client that went away, or a file past its size limit, is a failed write like any other. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If standard error were closed, the log would go into the next file that is opened. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

static enum td_status take_run(struct loop *loop, const char *run_dir, struct td_error *err)
{
    char socket_path[PATH_MAX];
    TD_TRY(run_directory_open(run_dir, &loop->run, err));
    TD_TRY(path_format(socket_path, err, "%s/" CONTROL_SOCKET_NAME, run_directory_path(loop->run)));
    return control_server_open(&loop->uv, socket_path, loop_handle_request, loop, &loop->server,
                               err);
}

static enum td_status start_job(struct loop *loop, const struct daemon_arguments *arguments,
                                struct collective *ranks, struct td_error *err)
{
    struct trainer_request request = {
        .job_path = arguments->job_path,
        .overrides = arguments->overrides,
        .override_count = arguments->override_count,
        .mode = arguments->mode,
        .ranks = ranks,
        .wake = loop_wake,
        .context = loop,
    };
    TD_TRY(
        job_load(request.job_path, request.overrides, request.override_count, &request.job, err));
    enum td_status st = job_require_layers(request.job, err);
    if (st == TD_OK)
        st = take_run(loop, request.job->run_dir, err);
    if (st != TD_OK) {
        job_destroy(request.job);
        return st;
    }
    request.dir = run_directory_path(loop->run);
    return trainer_start(&request, &loop->trainer, err);
}

/* Leaves the job's last status in `*status`, unless memory runs out. */
static enum td_status end_job(struct loop *loop, json_t **status, struct td_error *err)
{
    service_stopping(&loop->service);
    enum td_status st = trainer_join(loop->trainer, err);
    loop_deliver_replies(loop);
    *status = loop_status(loop);
    if (run_directory_check(loop->run, err) != TD_OK) {
        st = TD_IO;
        json_object_update_new(
            *status, json_pack("{s:s, s:o}", "state", "failed", "error", json_text(err->message)));
    }
    if (*status) {
        json_object_set_new(*status, "exit_status", json_integer(td_exit_status(st)));
        run_directory_publish(loop->run, *status);
        service_show_status(&loop->service, *status);
    }
    trainer_destroy(loop->trainer);
    return st;
}

int daemon_run(const struct daemon_arguments *arguments, struct collective *ranks)
{
    struct td_error err;
    struct loop loop;
    json_auto_t *last_status = NULL;

    prepare_process();
    enum td_status st = loop_open(&loop, &err);
    if (st != TD_OK) {
        trainer_dismiss(ranks);
        log_error("%s", err.message);
        return td_exit_status(st);
    }

    st = start_job(&loop, arguments, ranks, &err);
    if (st == TD_OK) {
        loop_run(&loop);
        st = end_job(&loop, &last_status, &err);
    } else {
        trainer_dismiss(ranks);
    }
    if (td_exit_status(st) != 0) {
        log_error("%s", err.message);
        service_show_error(&loop.service, &err);
    }

    /* In this order, the next daemon's socket is safe from us, and whoever asked us to stop finds
     * the run free. */
    control_server_unlink(loop.server);
    run_directory_close(loop.run);
    loop_close(&loop, last_status);
    return td_exit_status(st);
}
