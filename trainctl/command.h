/* What a trainctl command is given, and how it describes itself. Each file commands/NAME.c defines
 * `const struct command command_NAME`, and the build lists them. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "base/progress.h"
#include "config/job.h"

/* The options that only some commands take. */
enum command_option {
    OPTION_OUT = 1 << 0,
    OPTION_STEPS = 1 << 1,
    OPTION_DATA = 1 << 2,
    OPTION_TARGETS = 1 << 3,
    OPTION_CHECKPOINT = 1 << 4, /* and --best */
    OPTION_SKIP_EXISTING = 1 << 5,
    OPTION_REVISION = 1 << 6,
    OPTION_INIT = 1 << 7,     /* all that says how init reads the data */
    OPTION_EVALUATE = 1 << 8, /* --list and --recall */
    OPTION_ALL = 1 << 9,
    OPTION_THRESHOLD = 1 << 10,
    OPTION_WATCH = 1 << 11,
    OPTION_SERVE = 1 << 12, /* --listen, --name and --wait */
    OPTION_PREPROCESS = 1 << 13,
    OPTION_ARITHMETIC = 1 << 14,
};

/* Strings are NULL when the option was not given. */
struct invocation {
    const char *run_dir, *instance, *job_path, *socket_path;
    const char *const *overrides;
    int override_count;
    bool json;

    const char *out, *data, *targets, *checkpoint, *revision;
    const char *task, *label, *labels, *label_pattern, *group, *model, *ignore, *scale;
    const char *header, *decimal_mark;
    bool noisy;
    double minutes; /* 0 when not given */
    int64_t steps;  /* 0 when not given */
    const char *list, *recall, *threshold, *listen, *name;
    bool best, skip_existing, all, watch, wait, preprocess;
    enum precision arithmetic;

    const char *const *operands;
    int operand_count;
};

enum command_group { GROUP_CONTROL, GROUP_DATA, GROUP_MODEL };

struct command {
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *summary;  /* a sentence of at most 66 characters */
    const char *details;  /* more for `trainctl NAME --help`, in lines of 80 columns; or NULL */
    enum command_group group;
    unsigned options;
    int min_operands, max_operands;
    /* Without --json it prints for a person. With it, it prints nothing and fills `report`, which
     * main prints, with "error" added on failure. Main logs the error. */
    enum td_status (*run)(const struct invocation *call, json_t *report, struct td_error *err);
    /* A member of `report` that it sets even without --json. If false, the exit status is 1. */
    const char *verdict;
};

/* In alphabetical order, ended by NULL. */
extern const struct command *const commands[];

/* With --job, makes the run directory's and the model cache's defaults those of that service. */
enum td_status invocation_adopt_service(const struct invocation *call, struct td_error *err);
/* The job that -c (with --set) or --job names; TD_BAD_USAGE if neither was given. */
enum td_status invocation_load_job(const struct invocation *call, struct job **out,
                                   struct td_error *err);
/* The run directory that the options name, or the only one there is. */
enum td_status invocation_find_run(const struct invocation *call, char run_dir[static PATH_MAX],
                                   struct td_error *err);

/* A bar on standard error if that is a terminal. It cancels the work on SIGINT and SIGTERM. */
const struct progress *progress_bar(void);
/* Erases the bar, before printing something else. */
void progress_bar_clear(void);
/* The signal that cancelled the work, or 0. */
int progress_bar_signal(void);
