#include "daemon/loop/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#define DEFAULT_JOB TRAINERD_JOBS_DIR "/trainerd.conf"

enum { ID_OPERAND = 1, ID_SET = 256, ID_FRESH, ID_WARM, ID_VERSION };

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},
    {"set", required_argument, NULL, ID_SET},
    {"fresh", no_argument, NULL, ID_FRESH},
    {"warm", no_argument, NULL, ID_WARM},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, ID_VERSION},
    {0},
};

static enum td_status choose_mode(struct daemon_arguments *out, enum start_mode mode,
                                  struct td_error *err)
{
    if (out->mode != START_MODE_RESUME && out->mode != mode)
        return td_fail(err, TD_BAD_USAGE, "give --fresh or --warm, not both");
    out->mode = mode;
    return TD_OK;
}

static enum td_status take_word(struct daemon_arguments *out, int id, const char *word,
                                struct td_error *err)
{
    switch (id) {
    case 'c':
        out->job_path = optarg;
        return TD_OK;
    case ID_SET:
        out->overrides[out->override_count++] = optarg;
        return TD_OK;
    case ID_FRESH:
        return choose_mode(out, START_MODE_FRESH, err);
    case ID_WARM:
        return choose_mode(out, START_MODE_WARM, err);
    case 'h':
        out->help = true;
        return TD_OK;
    case ID_VERSION:
        out->version = true;
        return TD_OK;
    case ID_OPERAND:
        return td_fail(err, TD_BAD_USAGE, "unexpected argument '%s'; a job file goes after -c",
                       word);
    case ':':
        return td_fail(err, TD_BAD_USAGE, "%s needs a value", word);
    default:
        return td_fail(err, TD_BAD_USAGE, "unknown option %s; see --help", word);
    }
}

enum td_status daemon_arguments_parse(int argc, char **argv, struct daemon_arguments *out,
                                      struct td_error *err)
{
    *out = (struct daemon_arguments){.job_path = DEFAULT_JOB,
                                     .overrides = calloc(argc + 1, sizeof(char *))};
    if (!out->overrides)
        return td_no_memory(err);
    for (int at = optind, id; (id = getopt_long(argc, argv, "-:c:h", options, NULL)) != -1;
         at = optind)
        TD_TRY(take_word(out, id, argv[at], err));
    return optind < argc ? take_word(out, ID_OPERAND, argv[optind], err) : TD_OK;
}

void daemon_arguments_free(struct daemon_arguments *arguments)
{
    free(arguments->overrides);
}

void daemon_arguments_explain(const struct daemon_arguments *arguments, const char *program)
{
    if (!arguments->help) {
        printf("%s " TRAINERD_VERSION "\n", program);
        return;
    }
    printf("Usage: %s [-c JOB] [--set SECTION.KEY=VALUE]... [--fresh | --warm]\n"
           "\n"
           "Trains one job in the foreground, from its newest good checkpoint if it has one,\n"
           "and exits when the job is finished or stopped.\n"
           "\n"
           "  -c, --config JOB             the job file [" DEFAULT_JOB "]\n"
           "      --set SECTION.KEY=VALUE  override a key; a layer's is layer.NAME.KEY, and\n"
           "                               an empty value unsets it\n"
           "      --fresh                  start over; the old run moves to previous/\n"
           "      --warm                   start over from the old layers that still match\n"
           "  -h, --help                   show this help\n"
           "      --version                show the version\n"
           "\n"
           "SIGTERM and SIGINT save and stop; SIGHUP reads the job file again. trainctl does\n"
           "the same and more. For the job file, see `man trainerd.conf`.\n",
           program);
}
