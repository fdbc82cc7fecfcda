#include "trainctl/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* What getopt returns: the letter for an option that has one. */
enum option_id {
    ID_OPERAND = 1,
    ID_CONFIG = 'c',
    ID_HELP = 'h',
    ID_SOCKET = 's',
    ID_RUN = 256,
    ID_JOB,
    ID_SET,
    ID_JSON,
    ID_VERSION,
    ID_OUT,
    ID_STEPS,
    ID_DATA,
    ID_TARGETS,
    ID_TASK,
    ID_LABEL,
    ID_LABELS,
    ID_LABEL_PATTERN,
    ID_GROUP,
    ID_HEADER,
    ID_DECIMAL_MARK,
    ID_IGNORE,
    ID_SCALE,
    ID_NOISY,
    ID_MODEL,
    ID_MINUTES,
    ID_BEST,
    ID_CHECKPOINT,
    ID_SKIP_EXISTING,
    ID_REVISION,
};

static const struct option_row {
    enum option_id id;
    unsigned only_for; /* an enum command_option, or 0 if every command takes it */
    const char *name, *value, *help;
} rows[] = {
    {ID_OUT, OPTION_OUT, "out", "PATH", "where to write the result"},
    {ID_STEPS, OPTION_STEPS, "steps", "N", "stop after N batches"},
    {ID_DATA, OPTION_DATA, "data", "SOURCE", "the examples, instead of the job's"},
    {ID_TARGETS, OPTION_TARGETS, "targets", "SOURCE", "the targets that are paired with the data"},
    {ID_TASK, OPTION_INIT, "task", "TASK", "classify, multilabel, segment, restore or regress"},
    {ID_LABEL, OPTION_INIT, "label", "COLUMN", "the target, by name or by position from 1"},
    {ID_LABELS, OPTION_INIT, "labels", "FILE.csv", "a table of file names and their targets"},
    {ID_LABEL_PATTERN, OPTION_INIT, "label-pattern", "REGEX", "its first group is a file's class"},
    {ID_HEADER, OPTION_INIT, "header", "yes|no", "whether a table's first row names its columns"},
    {ID_DECIMAL_MARK, OPTION_INIT, "decimal-mark", "point|comma", "the other marks thousands"},
    {ID_GROUP, OPTION_INIT, "group", "REGEX", "files with an equal first group stay together"},
    {ID_IGNORE, OPTION_INIT, "ignore", "VALUE", "the masks' value for \"not labelled\""},
    {ID_SCALE, OPTION_INIT, "scale", "N", "learn to enlarge N times from sharp pictures"},
    {ID_NOISY, OPTION_INIT, "noisy", NULL, "learn to denoise from noisy pictures alone"},
    {ID_MODEL, OPTION_INIT, "model", "MODEL", "the pretrained model, its folder, or none"},
    {ID_MINUTES, OPTION_INIT, "minutes", "N", "the time that the run may take; else 4"},
    {ID_BEST, OPTION_CHECKPOINT, "best", NULL, "use the run's best checkpoint, not its newest"},
    {ID_CHECKPOINT, OPTION_CHECKPOINT, "checkpoint", "PREFIX", "use this checkpoint"},
    {ID_SKIP_EXISTING, OPTION_SKIP_EXISTING, "skip-existing", NULL, "keep outputs already there"},
    {ID_REVISION, OPTION_REVISION, "revision", "REVISION", "a branch, tag or commit; else main"},
    {ID_RUN, 0, "run", "DIR", "the job with this run directory"},
    {ID_JOB, 0, "job", "NAME", "the job of the service trainerd@NAME"},
    {ID_CONFIG, 0, "config", "JOB", "the job in this file"},
    {ID_SET, 0, "set", "SECTION.KEY=VALUE", "with -c: override a key of the file"},
    {ID_SOCKET, 0, "socket", "SOCKET", "the job with this control socket"},
    {ID_JSON, 0, "json", NULL, "print one JSON object"},
    {ID_HELP, 0, "help", NULL, "show this help"},
    {ID_VERSION, 0, "version", NULL, "show the version"},
};

static enum td_status parse_steps(const char *text, int64_t *steps, struct td_error *err)
{
    char *end;
    errno = 0;
    *steps = strtoll(text, &end, 10);
    if (errno || *end || *steps < 1)
        return td_fail(err, TD_BAD_USAGE, "--steps needs a whole number above 0, not '%s'", text);
    return TD_OK;
}

static enum td_status parse_minutes(const char *text, double *minutes, struct td_error *err)
{
    char *end;
    *minutes = strtod(text, &end);
    if (*end || !(*minutes > 0 && *minutes <= 1e6))
        return td_fail(err, TD_BAD_USAGE, "--minutes needs a number above 0, such as 0.5, not '%s'",
                       text);
    return TD_OK;
}

static enum td_status store_option(struct command_line *line, const struct option_row *row,
                                   const char *value, struct td_error *err)
{
    struct invocation *call = &line->call;
    if (row->value && !*value)
        return td_fail(err, TD_BAD_USAGE, "--%s needs a value, and got an empty one", row->name);
    /* clang-format off */
    switch (row->id) {
    case ID_RUN: call->run_dir = value; break;
    case ID_JOB: call->instance = value; break;
    case ID_CONFIG: call->job_path = value; break;
    case ID_SOCKET: call->socket_path = value; break;
    case ID_SET: line->overrides[call->override_count++] = value; break;
    case ID_JSON: call->json = true; break;
    case ID_HELP: line->help = true; break;
    case ID_VERSION: line->version = true; break;
    case ID_OUT: call->out = value; break;
    case ID_DATA: call->data = value; break;
    case ID_TARGETS: call->targets = value; break;
    case ID_TASK: call->task = value; break;
    case ID_LABEL: call->label = value; break;
    case ID_LABELS: call->labels = value; break;
    case ID_LABEL_PATTERN: call->label_pattern = value; break;
    case ID_HEADER: call->header = value; break;
    case ID_DECIMAL_MARK: call->decimal_mark = value; break;
    case ID_GROUP: call->group = value; break;
    case ID_IGNORE: call->ignore = value; break;
    case ID_SCALE: call->scale = value; break;
    case ID_NOISY: call->noisy = true; break;
    case ID_MODEL: call->model = value; break;
    case ID_MINUTES: return parse_minutes(value, &call->minutes, err);
    case ID_BEST: call->best = true; break;
    case ID_CHECKPOINT: call->checkpoint = value; break;
    case ID_SKIP_EXISTING: call->skip_existing = true; break;
    case ID_REVISION: call->revision = value; break;
    case ID_STEPS: return parse_steps(value, &call->steps, err);
    case ID_OPERAND: break;
    }
    /* clang-format on */
    return TD_OK;
}

/* Takes what getopt returned for `word`, and marks the row in `given`. */
static enum td_status take_word(struct command_line *line, int id, const char *word, bool *given,
                                struct td_error *err)
{
    if (id == ID_OPERAND) {
        line->operands[line->call.operand_count++] = optarg;
        return TD_OK;
    }
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if ((int)rows[i].id == id) {
            given[i] = true;
            return store_option(line, &rows[i], optarg, err);
        }
    }
    if (id == ':')
        return td_fail(err, TD_BAD_USAGE, "%s needs a value", word);
    return td_fail(err, TD_BAD_USAGE, "unknown option %s; see trainctl --help", word);
}

/* Goes on after the first mistake, to find --json. */
static enum td_status read_words(int argc, char **argv, struct command_line *line, bool *given,
                                 struct td_error *err)
{
    struct option table[COUNT_OF(rows) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        table[i] = (struct option){rows[i].name, rows[i].value ? required_argument : no_argument,
                                   NULL, (int)rows[i].id};
    enum td_status first = TD_OK;
    struct td_error later;
    for (int at = optind, id; (id = getopt_long(argc, argv, "-:c:s:h", table, NULL)) != -1;
         at = optind) {
        enum td_status st = take_word(line, id, argv[at], given, first == TD_OK ? err : &later);
        if (first == TD_OK)
            first = st;
    }
    while (optind < argc)
        line->operands[line->call.operand_count++] = argv[optind++];
    return first;
}

/* Takes the command's name off the operands. */
static enum td_status find_command(struct command_line *line, struct td_error *err)
{
    struct invocation *call = &line->call;
    if (call->operand_count > 0 && strcmp(call->operands[0], "help") == 0) {
        line->help = true;
        call->operands++, call->operand_count--;
    }
    if (call->operand_count == 0)
        return line->help || line->version
                   ? TD_OK
                   : td_fail(err, TD_BAD_USAGE, "no command given; see trainctl --help");
    const char *name = call->operands[0];
    call->operands++, call->operand_count--;
    for (const struct command *const *each = commands; *each; each++)
        if (strcmp((*each)->name, name) == 0)
            line->command = *each;
    if (!line->command)
        return td_fail(err, TD_BAD_USAGE, "unknown command '%s'; see trainctl --help", name);
    return TD_OK;
}

static enum td_status check_usage(const struct command *command, const struct invocation *call,
                                  const bool *given, struct td_error *err)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (given[i] && rows[i].only_for && !(rows[i].only_for & command->options))
            return td_fail(err, TD_BAD_USAGE, "%s does not take --%s", command->name, rows[i].name);
    if (call->operand_count > 0 && command->max_operands == 0)
        return td_fail(err, TD_BAD_USAGE,
                       "too many arguments: '%s' needs an option before it, such as -c or "
                       "--run; see trainctl %s --help",
                       call->operands[0], command->name);
    if (call->operand_count < command->min_operands || call->operand_count > command->max_operands)
        return td_fail(err, TD_BAD_USAGE, "too %s arguments; usage: trainctl %s %s",
                       call->operand_count < command->min_operands ? "few" : "many", command->name,
                       command->synopsis ? command->synopsis : "");
    if (!!call->run_dir + !!call->instance + !!call->socket_path > 1 ||
        (call->instance && call->job_path))
        return td_fail(err, TD_BAD_USAGE, "name the job once: by --run, --job, -c or -s");
    if (call->override_count > 0 && !call->job_path)
        return td_fail(err, TD_BAD_USAGE,
                       "--set goes with -c JOB; to change a running job, use trainctl set");
    if (call->best && call->checkpoint)
        return td_fail(err, TD_BAD_USAGE, "give --best or --checkpoint, not both");
    if (call->instance && (strchr(call->instance, '/') || call->instance[0] == '.'))
        return td_fail(err, TD_BAD_USAGE, "--job takes a service's name; for a job file, use -c");
    return TD_OK;
}

enum td_status command_line_parse(int argc, char **argv, struct command_line *out,
                                  struct td_error *err)
{
    *out = (struct command_line){.overrides = calloc(argc + 1, sizeof(char *)),
                                 .operands = calloc(argc + 1, sizeof(char *))};
    if (!out->overrides || !out->operands)
        return td_no_memory(err);
    out->call.overrides = out->overrides;
    out->call.operands = out->operands;
    bool given[COUNT_OF(rows)] = {0};
    TD_TRY(read_words(argc, argv, out, given, err));
    TD_TRY(find_command(out, err));
    if (out->help || out->version)
        return TD_OK;
    return check_usage(out->command, &out->call, given, err);
}

void command_line_free(struct command_line *line)
{
    free(line->overrides);
    free(line->operands);
}

static void print_options(unsigned command_options)
{
    printf("\nOptions:\n");
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (row->only_for && !(row->only_for & command_options))
            continue;
        char letter[8] = "", form[64];
        if (row->id < ID_RUN)
            snprintf(letter, sizeof letter, "-%c,", row->id);
        snprintf(form, sizeof form, "--%s %s", row->name, row->value ? row->value : "");
        printf("  %-3s %-24s %s\n", letter, form, row->help);
    }
}

static void print_commands(void)
{
    static const char *const headings[] = {[GROUP_CONTROL] = "Control a job",
                                           [GROUP_DATA] = "Prepare jobs and data",
                                           [GROUP_MODEL] = "Use a trained model"};
    for (size_t group = 0; group < COUNT_OF(headings); group++) {
        printf("\n%s:\n", headings[group]);
        for (const struct command *const *each = commands; *each; each++)
            if ((*each)->group == group)
                printf("  %-11s %s\n", (*each)->name, (*each)->summary);
    }
}

void print_help(const struct command *command)
{
    if (command) {
        printf("Usage: trainctl %s %s\n\n%s\n", command->name,
               command->synopsis ? command->synopsis : "", command->summary);
        if (command->details)
            printf("%s\n", command->details);
        print_options(command->options);
        return;
    }
    printf("Usage: trainctl [OPTION]... COMMAND [ARGUMENT]...\n");
    print_commands();
    print_options(0);
    printf("\nWhen no option names a job, trainctl takes the only one that is running, else\n"
           "the only one in ./runs, else the only one in " TRAINERD_STATE_DIR ".\n"
           "See also `trainctl COMMAND --help` and `man trainctl`.\n");
}
