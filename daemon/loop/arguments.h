/* The command line of trainerd and trainerd-mpi. */
#pragma once

#include "daemon/trainer/trainer.h"

struct daemon_arguments {
    const char *job_path;
    const char **overrides; /* SECTION.KEY=VALUE, in order */
    int override_count;
    enum start_mode mode;
    bool help, version; /* if either is set, explain instead of running */
};

/* Points into `argv`, and prints nothing. Free the arguments whatever the result. */
enum td_status daemon_arguments_parse(int argc, char **argv, struct daemon_arguments *out,
                                      struct td_error *err);
void daemon_arguments_free(struct daemon_arguments *arguments);

/* Prints the help or the version. */
void daemon_arguments_explain(const struct daemon_arguments *arguments, const char *program);
