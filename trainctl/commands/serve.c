#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/scoped.h"
#include "base/system.h"
#include "trainctl/serve/listener.h"
#include "trainctl/serve/routes.h"
#include "trainctl/serve/server.h"

#define DEFAULT_ADDRESS "127.0.0.1:8000"
#define REFRESH_SECONDS 0.25

/* The result may point into `path`. */
static const char *choose_name(const struct invocation *call, const char *run_dir,
                               char path[static PATH_MAX])
{
    if (call->name || call->instance)
        return call->name ? call->name : call->instance;
    return realpath(run_dir, path) && path[1] ? strrchr(path, '/') + 1 : "model";
}

static enum td_status serve_until_signal(struct service *service, const struct listener *listener,
                                         struct td_error *err)
{
    struct server *server;
    enum td_status st = server_start(listener->fd, service_answer, service, &server, err);
    if (st == TD_OK && !listener->loopback)
        log_warning("whoever can reach this address can use the model, without a password or TLS");
    if (st == TD_OK)
        log_info("Serving %s on %s", service->name, listener->url);
    double refresh_seconds = 0;
    while (st == TD_OK && !progress_bar_signal()) {
        server_tick(server);
        if (monotonic_seconds() < refresh_seconds)
            continue;
        model_slot_refresh(&service->slot);
        refresh_seconds = monotonic_seconds() + REFRESH_SECONDS;
    }
    if (st == TD_OK)
        log_info("Stopping");
    server_stop(server);
    return st;
}

static enum td_status serve(const struct invocation *call, struct service *service,
                            struct td_error *err)
{
    struct listener listener;
    enum td_status st =
        listener_open(call->listen ? call->listen : DEFAULT_ADDRESS, &listener, err);
    if (st == TD_OK) {
        /* One more than the CPUs, so that even one CPU's only slow file holds nobody up. */
        sem_init(&service->workers, 0, (unsigned)available_cpus() + 1);
        st = serve_until_signal(service, &listener, err);
        sem_destroy(&service->workers);
    }
    close_descriptor(&listener.fd);
    return st;
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    (void)report;
    if (call->name && strchr(call->name, '/'))
        return td_fail(err, TD_BAD_USAGE, "--name goes into paths, so it cannot have a slash");
    if (call->wait && call->checkpoint)
        return td_fail(err, TD_BAD_USAGE,
                       "--wait follows a run, so it does not go with --checkpoint");
    signal(SIGPIPE, SIG_IGN);
    struct service service;
    char path[PATH_MAX];
    enum td_status st = model_slot_open(&service.slot, call, err);
    if (st == TD_OK) {
        service.name = choose_name(call, service.slot.run_dir, path);
        st = serve(call, &service, err);
    }
    model_slot_close(&service.slot);
    return st == TD_CANCELLED ? TD_OK : st;
}

const struct command command_serve = {
    .name = "serve",
    .synopsis = "[--listen HOST:PORT] [--name NAME] [--threshold CLASS=P] [--wait]",
    .summary = "Answer other programs' requests over HTTP.",
    .details = "POST /predict takes a file's bytes, and answers as `predict --json` does, or with\n"
               "the picture. /v2 is the Open Inference Protocol, with the tensors of `export`.\n"
               "It follows the run's model in use, and ends on SIGTERM or SIGINT.",
    .group = GROUP_MODEL,
    .options = OPTION_SERVE | OPTION_THRESHOLD | OPTION_CHECKPOINT | OPTION_ARITHMETIC,
    .run = run,
};
