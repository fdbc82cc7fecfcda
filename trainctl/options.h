/* trainctl's command line, and the help that describes it. */
#pragma once

#include "trainctl/command.h"

struct command_line {
    const struct command *command; /* NULL only with `help` or `version` */
    struct invocation call;
    bool help, version;
    const char **overrides, **operands; /* what `call` points into */
};

/* Points into `argv`. `out->call.json` is right even on failure, after which the line must be
 * freed too. */
enum td_status command_line_parse(int argc, char **argv, struct command_line *out,
                                  struct td_error *err);
void command_line_free(struct command_line *line);

/* For one command, or with NULL for the program. */
void print_help(const struct command *command);
