#include "pipeline/file_queue.h"

#include "base/random.h"

static const char *copy_text(struct arena *arena, const char *text)
{
    return arena_strdup(arena, text ? text : "");
}

enum td_status file_queue_init(struct file_queue *files, const struct source *source,
                               struct td_error *err)
{
    *files = (struct file_queue){.source = *source};
    struct arena *arena = &files->arena;
    struct source *copy = &files->source;
    copy->name = copy_text(arena, source->name);
    if (source->file_count == 0 && copy->name)
        return td_fail(err, TD_BAD_DATA, "%s: no record files", copy->name);
    copy->input_feature = copy_text(arena, source->input_feature);
    copy->target_feature = copy_text(arena, source->target_feature);
    copy->files = arena_alloc(arena, (size_t)source->file_count, sizeof *copy->files);
    files->history = arena_alloc(arena, (size_t)source->file_count, sizeof *files->history);
    for (int i = 0; i < source->file_count && !arena->failed; i++) {
        copy->files[i] = source->files[i];
        copy->files[i].path = copy_text(arena, source->files[i].path);
        files->history[i].fingerprint = source->files[i].fingerprint;
    }
    return arena->failed ? td_no_memory(err) : TD_OK;
}

void file_queue_free(struct file_queue *files)
{
    arena_free(&files->arena);
}

bool file_queue_extend(struct file_queue *files, const struct file_history *earlier,
                       int earlier_count, int64_t joining_pass, int *moved_to)
{
    int found = 0;
    files->newest_pass = 0;
    for (int i = 0; i < files->source.file_count; i++) {
        struct file_history *file = &files->history[i];
        if (found < earlier_count && earlier[found].fingerprint == file->fingerprint) {
            *file = earlier[found];
            moved_to[found++] = i;
        } else {
            file->first_pass = joining_pass;
        }
        if (file->first_pass > files->newest_pass)
            files->newest_pass = file->first_pass;
    }
    return found == earlier_count;
}

void file_queue_replace(struct file_queue *files, const struct file_history *earlier,
                        int earlier_count, int64_t pass)
{
    files->newest_pass = pass;
    for (int i = 0; i < files->source.file_count; i++)
        files->history[i].first_pass = pass;
    for (int old = 0; old < earlier_count; old++)
        for (int i = 0; earlier[old].bad_records > 0 && i < files->source.file_count; i++)
            if (files->history[i].fingerprint == earlier[old].fingerprint)
                files->history[i].bad_records = earlier[old].bad_records;
}

int file_queue_pass_size(const struct file_queue *files, int64_t pass)
{
    int count = 0;
    for (int i = 0; i < files->source.file_count; i++)
        count += files->history[i].first_pass <= pass;
    return count;
}

void file_queue_order(const struct file_queue *files, int64_t pass, bool shuffle, uint64_t seed,
                      int *order)
{
    uint64_t key = random_bits(random_key(seed, RANDOM_FILE_ORDER), (uint64_t)pass);
    uint64_t count = 0;
    for (int i = 0; i < files->source.file_count; i++) {
        if (files->history[i].first_pass > pass)
            continue;
        uint64_t place = shuffle ? random_below(key, count, count + 1) : count;
        order[count] = i;
        order[count++] = order[place];
        order[place] = i;
    }
}

int64_t file_queue_records(const struct file_queue *files)
{
    return source_count_records(files->source.files, files->source.file_count);
}

uint64_t file_queue_size_bytes(const struct file_queue *files)
{
    uint64_t size_bytes = 0;
    for (int i = 0; i < files->source.file_count; i++)
        size_bytes += files->source.files[i].size_bytes;
    return size_bytes;
}
