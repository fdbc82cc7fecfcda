#include "trainctl/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

/* What getopt returns for an operand, and for the first row if that has no letter. */
enum { OPERAND = 1, FIRST_ROW = 256 };

static enum td_status store_steps(struct command_line *line, const char *text, struct td_error *err)
{
    char *end;
    errno = 0;
    line->call.steps = strtoll(text, &end, 10);
    if (errno || *end || line->call.steps < 1)
        return td_fail(err, TD_BAD_USAGE, "--steps needs a whole number above 0, not '%s'", text);
    return TD_OK;
}

static enum td_status store_minutes(struct command_line *line, const char *text,
                                    struct td_error *err)
{
    char *end;
    line->call.minutes = strtod(text, &end);
    if (*end || !(line->call.minutes > 0 && line->call.minutes <= 1e6))
        return td_fail(
            err, TD_BAD_USAGE,
            "--minutes needs a number above 0 and up to a million, such as 0.5, not '%s'", text);
    return TD_OK;
}

static enum td_status store_arithmetic(struct command_line *line, const char *text,
                                       struct td_error *err)
{
    bool narrow = strcmp(text, "bfloat16") == 0;
    if (!narrow && strcmp(text, "float32") != 0)
        return td_fail(err, TD_BAD_USAGE, "--arithmetic needs float32 or bfloat16, not '%s'", text);
    line->call.arithmetic = narrow ? PRECISION_BFLOAT16 : PRECISION_FLOAT32;
    return TD_OK;
}

static enum td_status store_override(struct command_line *line, const char *text,
                                     struct td_error *err)
{
    (void)err;
    line->overrides[line->call.override_count++] = text;
    return TD_OK;
}

#define AT(member) .offset = offsetof(struct command_line, member)

static const struct option_row {
    unsigned only_for; /* an enum command_option, or 0 if every command takes it */
    const char *name, *value, *help;
    size_t offset; /* of the string that takes the value; without a value, of a bool */
    enum td_status (*store)(struct command_line *line, const char *text, struct td_error *err);
    char letter;
    bool once; /* giving it again is an error; of the others' values, the last counts */
} rows[] = {
    {OPTION_OUT, "out", "PATH", "where to write the result", AT(call.out)},
    {OPTION_STEPS, "steps", "N", "stop after N batches", .store = store_steps},
    {OPTION_DATA, "data", "SOURCE", "the examples, instead of the job's", AT(call.data)},
    {OPTION_TARGETS, "targets", "SOURCE", "the masks or other targets of the data",
     AT(call.targets)},
    {OPTION_EVALUATE, "list", "FILE.csv", "write each example's target, answer and loss",
     AT(call.list)},
    {OPTION_EVALUATE, "recall", "CLASS=R", "find the threshold that reaches this recall",
     AT(call.recall), .once = true},
    {OPTION_ALL, "all", NULL, "give every class's probability", AT(call.all)},
    {OPTION_THRESHOLD, "threshold", "CLASS=P", "answer this class from a probability of P up",
     AT(call.threshold), .once = true},
    {OPTION_WATCH, "watch", NULL, "go on with each file that arrives", AT(call.watch)},
    {OPTION_SERVE, "listen", "HOST:PORT", "where to listen; else 127.0.0.1:8000", AT(call.listen),
     .once = true},
    {OPTION_SERVE, "name", "NAME", "the model's name in requests", AT(call.name)},
    {OPTION_SERVE, "wait", NULL, "if the run has no model yet, wait for one", AT(call.wait)},
    {OPTION_ARITHMETIC, "arithmetic", "TYPE", "float32, or the faster and less exact bfloat16",
     .store = store_arithmetic},
    {OPTION_PREPROCESS, "preprocess", NULL, "put resizing and scaling into the graph",
     AT(call.preprocess)},
    {OPTION_INIT, "task", "TASK", "classify, multilabel, segment, restore or regress",
     AT(call.task)},
    {OPTION_INIT, "label", "COLUMN", "the target, by name or by position from 1", AT(call.label),
     .once = true},
    {OPTION_INIT, "labels", "FILE.csv", "a table of file names and their targets", AT(call.labels),
     .once = true},
    {OPTION_INIT, "label-pattern", "REGEX", "its first group is a file's class",
     AT(call.label_pattern), .once = true},
    {OPTION_INIT, "header", "yes|no", "whether a table's first row names its columns",
     AT(call.header)},
    {OPTION_INIT, "decimal-mark", "point|comma", "the other marks thousands",
     AT(call.decimal_mark)},
    {OPTION_INIT, "group", "REGEX", "files with an equal first group stay together", AT(call.group),
     .once = true},
    {OPTION_INIT, "ignore", "VALUE", "the masks' value for \"not labelled\"", AT(call.ignore),
     .once = true},
    {OPTION_INIT, "scale", "N", "learn to enlarge N times from sharp pictures", AT(call.scale)},
    {OPTION_INIT, "noisy", NULL, "learn to denoise from noisy pictures alone", AT(call.noisy)},
    {OPTION_INIT, "model", "MODEL", "the pretrained model, its folder, or none", AT(call.model)},
    {OPTION_INIT, "minutes", "N", "the time that the run may take; else 4", .store = store_minutes},
    {OPTION_CHECKPOINT, "best", NULL, "use the run's best checkpoint, not its newest",
     AT(call.best)},
    {OPTION_CHECKPOINT, "checkpoint", "PREFIX", "use this checkpoint", AT(call.checkpoint)},
    {OPTION_SKIP_EXISTING, "skip-existing", NULL, "keep outputs already there",
     AT(call.skip_existing)},
    {OPTION_REVISION, "revision", "REVISION", "a branch, tag or commit; else main",
     AT(call.revision)},
    {0, "run", "DIR", "the job with this run directory", AT(call.run_dir)},
    {0, "job", "NAME", "the job of the service trainerd@NAME", AT(call.instance)},
    {0, "config", "JOB", "the job in this file", AT(call.job_path), .letter = 'c'},
    {0, "set", "SECTION.KEY=VALUE", "with -c: override a key of the file", .store = store_override},
    {0, "socket", "SOCKET", "the job with this control socket", AT(call.socket_path),
     .letter = 's'},
    {0, "json", NULL, "print one JSON object", AT(call.json)},
    {0, "help", NULL, "show this help", AT(help), .letter = 'h'},
    {0, "version", NULL, "show the version", AT(version)},
};

static int id_of(const struct option_row *row)
{
    return row->letter ? row->letter : FIRST_ROW + (int)(row - rows);
}

static enum td_status store_option(struct command_line *line, const struct option_row *row,
                                   const char *value, struct td_error *err)
{
    if (row->value && !*value)
        return td_fail(err, TD_BAD_USAGE, "--%s needs a value, and got an empty one", row->name);
    if (row->store)
        return row->store(line, value, err);
    void *field = (char *)line + row->offset;
    if (!row->value) {
        *(bool *)field = true;
        return TD_OK;
    }
    const char **text = field;
    if (*text && row->once)
        return td_fail(err, TD_BAD_USAGE, "give --%s only once", row->name);
    if (*text && strcmp(*text, value) != 0)
        log_warning("--%s takes one value, so '%s' is ignored", row->name, *text);
    *text = value;
    return TD_OK;
}

/* Takes what getopt returned for `word`, and marks the row in `given`. */
static enum td_status take_word(struct command_line *line, int id, const char *word, bool *given,
                                struct td_error *err)
{
    if (id == OPERAND) {
        line->operands[line->call.operand_count++] = optarg;
        return TD_OK;
    }
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (id_of(&rows[i]) == id) {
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
                                   NULL, id_of(&rows[i])};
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
            return td_fail(err, TD_BAD_USAGE, "%s does not take --%s; see trainctl %s --help",
                           command->name, rows[i].name, command->name);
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
        if (row->letter)
            snprintf(letter, sizeof letter, "-%c,", row->letter);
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
