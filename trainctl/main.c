#include <signal.h>
#include <stdio.h>

#include "base/json.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/control/protocol.h"
#include "trainctl/options.h"

static enum td_status run(const struct command_line *line, json_t *report, struct td_error *err)
{
    if (line->help)
        print_help(line->command);
    else if (line->version)
        printf("trainctl " TRAINERD_VERSION "\n");
    else
        return line->command->run(&line->call, report, err);
    return TD_OK;
}

/* Prints the report, and passes `outcome` on unless printing fails. */
static enum td_status print_report(json_t *report, enum td_status outcome, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer text = {0};
    if (outcome != TD_OK && json_object_set_new(report, "error", json_text(err->message)) != 0)
        return outcome;
    json_append_line(report, &text);
    TD_TRY(buffer_status(&text, err));
    fputs(text.data, stdout);
    return outcome;
}

int main(int argc, char **argv)
{
    struct td_error err = {0};
    struct command_line line;
    json_t *report = json_object();
    enum td_status st = command_line_parse(argc, argv, &line, &err);
    if (st == TD_OK)
        st = report ? run(&line, report, &err) : td_no_memory(&err);
    progress_bar_clear();

    if (st == TD_CANCELLED)
        td_error_set(&err, "interrupted");
    if (line.call.json && (st != TD_OK || !(line.help || line.version || line.call.watch)))
        st = print_report(report, st, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && st == TD_OK)
        st = td_fail_errno(&err, TD_IO, "writing to standard output");
    if (st != TD_OK)
        log_error("%s", err.message);
    const char *verdict = st == TD_OK && line.command ? line.command->verdict : NULL;
    bool refused = verdict && json_is_false(json_object_get(report, verdict));
    json_decref(report);
    command_line_free(&line);

    if (st == TD_CANCELLED)
        raise(progress_bar_signal()); /* so that a calling script is interrupted too */
    return refused ? 1 : td_exit_status(st);
}
