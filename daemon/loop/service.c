#include "daemon/loop/service.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "base/text.h"
#include "daemon/control/status.h"
#include "daemon/loop/run_directory.h"

enum { LONGEST_CHECK_MS = 10000, CHECKS_PER_WATCHDOG = 8 };
#define EXTEND_TIMEOUT "EXTEND_TIMEOUT_USEC=90000000"

void service_init(struct service *service, uv_loop_t *loop)
{
    *service = (struct service){.managed = getenv("NOTIFY_SOCKET") != NULL};
    uv_timer_init(loop, &service->timer);
    service->timer.data = service;
}

static void check_trainer(uv_timer_t *timer)
{
    struct service *service = timer->data;
    bool in_transition = service->stopping || service->reloads > 0;
    if (trainer_phase(service->trainer) == RUN_PAUSED && !in_transition)
        service->liveness.quiet_seconds = 0;
    else if (!liveness_check(&service->liveness, trainer_heartbeat(service->trainer),
                             (double)uv_timer_get_repeat(timer) / 1000, STATUS_THREAD_NAME))
        return;
    sd_notify(0, in_transition ? "WATCHDOG=1\n" EXTEND_TIMEOUT : "WATCHDOG=1");
}

void service_ready(struct service *service, struct trainer *trainer)
{
    if (!service->managed)
        return;
    uint64_t watchdog_us, period_ms = LONGEST_CHECK_MS;
    if (sd_watchdog_enabled(0, &watchdog_us) > 0 &&
        watchdog_us / 1000 / CHECKS_PER_WATCHDOG < period_ms)
        period_ms = watchdog_us / 1000 / CHECKS_PER_WATCHDOG + 1;
    service->trainer = trainer;
    uv_timer_start(&service->timer, check_trainer, period_ms, period_ms);
    sd_notify(0, "READY=1");
}

/* A newline would start another assignment. */
static void show(const char *prefix, const char *text)
{
    char line[1200];
    sd_notifyf(0, "STATUS=%s%s", prefix, text_printable(line, sizeof line, text));
}

void service_show_status(const struct service *service, const json_t *status)
{
    if (!service->managed)
        return;
    struct buffer text = {0};
    const char *write_error = status_text(status, "write_error");
    status_summarize(status, &text);
    if (write_error)
        buffer_printf(&text, "; %s", write_error);
    show("", buffer_text(&text));
    buffer_free(&text);
}

void service_show_error(const struct service *service, const struct td_error *error)
{
    if (service->managed)
        show("failed: ", error->message);
}

void service_reloading(struct service *service)
{
    if (service->reloads++ == 0 && !service->stopping)
        sd_notify(0, "RELOADING=1");
}

void service_reloaded(struct service *service)
{
    if (--service->reloads == 0 && !service->stopping)
        sd_notify(0, "READY=1");
}

void service_stopping(struct service *service)
{
    if (!service->stopping)
        sd_notify(0, "STOPPING=1\n" EXTEND_TIMEOUT);
    service->stopping = true;
}
