/* The files that predict's operands name. */
#pragma once

#include "base/buffer.h"
#include "pipeline/import/listing.h"
#include "trainctl/command.h"

struct input {
    const char *path;
    const char *name; /* the end of `path`, below the operand's folder: "day1/a.jpg" */
    enum source_kind kind;
    struct listed_file file; /* of that path and name */
    /* Why an operand gave no files, in which case nothing else but `path` is set. */
    const char *problem;

    /* The file that the result goes to, or for records and IDX a folder; NULL if it is printed. */
    const char *output;
    bool left_out; /* its output exists, or it is itself an output, or it was named twice */
    int64_t failures;
    bool warned;
};

struct inputs {
    struct input *files; /* operand by operand, a folder's in byte order of their names */
    int count;
    struct arena arena;
};

/* With `tables`, a folder may be one of CSV files. Free `out` whatever the result. */
enum td_status inputs_list(const struct invocation *call, bool tables, struct inputs *out,
                           struct td_error *err);
/* One file, whose `name` begins at that offset. */
enum td_status inputs_of_file(const char *path, size_t name_offset, struct inputs *out,
                              struct td_error *err);
void inputs_free(struct inputs *inputs);

/* Whether the file holds many examples, each with a result of its own. */
static inline bool input_is_collection(const struct input *input)
{
    return !source_kind_is_media(input->kind);
}
