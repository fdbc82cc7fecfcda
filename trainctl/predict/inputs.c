#include "trainctl/predict/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/scoped.h"
#include "pipeline/import/file_names.h"
#include "pipeline/import/walk.h"

struct gathering {
    struct buffer files;
    struct arena *arena;
};

static void add_file(struct gathering *all, const struct listed_file *file, enum source_kind kind)
{
    const char *path = arena_strdup(all->arena, file->path);
    if (!path)
        return;
    struct input input = {path, path + (file->name - file->path), kind, .file = *file};
    input.file.path = input.path;
    input.file.name = input.name;
    buffer_append(&all->files, &input, sizeof input);
}

/* A source is one table at most, but a folder of them can be predicted. False if there is none. */
static bool add_tables(struct gathering *all, const char *operand)
{
    size_t before = all->files.size;
    SCOPED(listing_close) struct listing listing = {.source = operand};
    SCOPED(buffer_free) struct buffer folders = {0};
    bool single;
    if (walk_source(&listing, &folders, &single, &(struct td_error){{0}}) == TD_OK)
        for (int i = 0; i < listing.file_count; i++)
            if (name_is_table(basename(listing.files[i].name)))
                add_file(all, &listing.files[i], SOURCE_CSV);
    return all->files.size > before;
}

static void mention_strangers(const struct listing *listing)
{
    const char *kind = source_kind_name(listing->kind);
    if (listing->stranger_count == 1)
        log_warning("%s: left out, as it is not one of the folder's %s", listing->first_stranger,
                    kind);
    else if (listing->stranger_count > 1)
        log_warning("%s and %d more: left out, as they are not among the folder's %s",
                    listing->first_stranger, listing->stranger_count - 1, kind);
}

static enum td_status add_operand(struct gathering *all, const char *operand, bool tables,
                                  struct td_error *err)
{
    SCOPED(listing_close) struct listing listing;
    enum td_status st = listing_open(operand, &listing, err);
    if (st == TD_OK) {
        for (int i = 0; i < listing.file_count; i++)
            add_file(all, &listing.files[i], listing.kind);
        mention_strangers(&listing);
    } else if (st == TD_BAD_DATA && !(tables && add_tables(all, operand))) {
        struct input input = {.path = operand, .problem = arena_strdup(all->arena, err->message)};
        buffer_append(&all->files, &input, sizeof input);
    }
    return st == TD_BAD_DATA ? TD_OK : st;
}

/* The shell's `*` takes in Thumbs.db and the like. */
static bool is_junk_file(const char *path)
{
    struct stat info;
    return name_is_junk(basename(path)) && basename(path)[0] != '.' && stat(path, &info) == 0 &&
           S_ISREG(info.st_mode);
}

static enum td_status finish(const struct gathering *all, enum td_status st, struct inputs *out,
                             struct td_error *err)
{
    out->files = (struct input *)all->files.data;
    out->count = (int)(all->files.size / sizeof *out->files);
    return st == TD_OK && (all->files.failed || out->arena.failed) ? td_no_memory(err) : st;
}

enum td_status inputs_list(const struct invocation *call, bool tables, struct inputs *out,
                           struct td_error *err)
{
    *out = (struct inputs){0};
    struct gathering all = {.arena = &out->arena};
    enum td_status st = TD_OK;
    for (int i = 0; st == TD_OK && i < call->operand_count; i++)
        if (call->operand_count == 1 || !is_junk_file(call->operands[i]))
            st = add_operand(&all, call->operands[i], tables, err);
    return finish(&all, st, out, err);
}

enum td_status inputs_of_file(const char *path, size_t name_offset, struct inputs *out,
                              struct td_error *err)
{
    *out = (struct inputs){0};
    struct gathering all = {.arena = &out->arena};
    TD_TRY(finish(&all, add_operand(&all, path, false, err), out, err));
    for (struct input *input = out->files; input < out->files + out->count; input++)
        if (!input->problem && strcmp(input->path, path) == 0)
            input->name = input->file.name = input->path + name_offset;
    return TD_OK;
}

void inputs_free(struct inputs *inputs)
{
    free(inputs->files);
    arena_free(&inputs->arena);
}
