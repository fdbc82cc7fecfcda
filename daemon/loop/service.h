/* What the daemon tells systemd: readiness, progress, reloads, and that the trainer is alive.
 * Without a service manager it does nothing, and sets no timer. Loop thread only. */
#pragma once

#include <uv.h>

#include "daemon/loop/liveness.h"
#include "daemon/trainer/trainer.h"

struct service {
    bool managed;
    uv_timer_t timer;
    struct trainer *trainer;
    struct liveness liveness;
    int reloads; /* under way */
    bool stopping;
};

void service_init(struct service *service, uv_loop_t *loop);

void service_ready(struct service *service, struct trainer *trainer);
/* The line that `systemctl status` shows. */
void service_show_status(const struct service *service, const json_t *status);
void service_show_error(const struct service *service, const struct td_error *error);

/* Each is followed by service_reloaded, even if the job file is rejected. */
void service_reloading(struct service *service);
void service_reloaded(struct service *service);
void service_stopping(struct service *service);
