#include "pipeline/import/listing.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/import/file_names.h"
#include "pipeline/import/gz_file.h"
#include "pipeline/import/source_reader.h"
#include "pipeline/import/walk.h"
#include "pipeline/record/file_kind.h"
#include "pipeline/record/reader.h"

enum { KIND_UNKNOWN = SOURCE_KIND_COUNT, TEXT_BYTES = 256, MAGIC_BYTES = 4 };

size_t stem_length(const char *name)
{
    const char *dot = strrchr(basename(name), '.');
    return dot ? (size_t)(dot - name) : strlen(name);
}

/* A picture that we cannot decode is still a picture: it gets named, not passed over. */
static int kind_of_format(enum file_format format)
{
    if (format == FORMAT_UNKNOWN)
        return KIND_UNKNOWN;
    return format_is_sound(format) ? SOURCE_SOUNDS : SOURCE_IMAGES;
}

static bool is_text(const uint8_t *head, size_t size)
{
    if (size >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0))
        return true; /* UTF-16 */
    for (size_t i = 0; i < size && i < TEXT_BYTES; i++)
        if (head[i] < '\t')
            return false;
    return size >= MAGIC_BYTES;
}

/* What else the first bytes tell; either may be NULL. */
struct hints {
    const char *stand_in; /* what a download that went wrong has left in place of the data */
    const char *advice;
};

static enum td_status kind_of_content(const char *path, int *kind, struct hints *hints,
                                      struct td_error *err)
{
    bool records;
    TD_TRY(record_file_probe(path, &records, err));
    struct gz_file *file;
    TD_TRY(gz_file_open(path, &file, err));
    uint8_t head[FORMAT_ADVICE_BYTES];
    size_t size;
    gz_file_read(file, head, sizeof head, &size, err); /* its reader will report any damage */
    gz_file_close(file);

    *hints = (struct hints){file_stand_in(head, size), format_advice_for_content(head, size)};
    *kind = kind_of_format(format_of_content(head, size));
    for (int i = 0; size >= MAGIC_BYTES && i < SOURCE_KIND_COUNT; i++)
        if (source_kinds[i]->has_magic && source_kinds[i]->has_magic(head))
            *kind = i;
    if (records && size > 0)
        *kind = SOURCE_RECORDS;
    else if (*kind == KIND_UNKNOWN && is_text(head, size))
        *kind = SOURCE_CSV;
    return TD_OK;
}

/* A file that the user named. What nothing else claims is left to the record reader, which can
 * say what is wrong with it, or skip a damaged start. */
static enum td_status identify_file(struct listing *listing, struct td_error *err)
{
    const char *path = listing->files[0].path, *name = basename(path);
    int kind = SOURCE_RECORDS;
    struct hints hints = {0};
    if (!name_is_records(name) || name_is_table(name) || format_of_name(name) != FORMAT_UNKNOWN)
        TD_TRY(kind_of_content(path, &kind, &hints, err));
    if (hints.stand_in)
        return td_fail(err, TD_BAD_DATA, "%s: holds no data, but %s", path, hints.stand_in);
    if (kind == KIND_UNKNOWN || kind == SOURCE_CSV) {
        int named = name_is_table(name) ? SOURCE_CSV : kind_of_format(format_of_name(name));
        kind = named == KIND_UNKNOWN ? kind : named;
    }
    const char *advice = format_advice_for_name(name);
    if (!advice && kind == KIND_UNKNOWN && !name_is_side_file(name))
        advice = hints.advice;
    if (advice && (kind == KIND_UNKNOWN || kind == SOURCE_CSV || name_is_camera_raw(name)))
        return td_fail(err, TD_BAD_DATA, "%s: %s", path, advice);
    listing->kind = kind == KIND_UNKNOWN ? SOURCE_RECORDS : (enum source_kind)kind;
    return TD_OK;
}

/* One of many files. It is opened only if its name says nothing, and no record file has been seen:
 * beside records, whatever has no telling name is taken for records too, damaged or not. */
static enum td_status kind_of_member(const struct listed_file *file, bool among_records, int *kind,
                                     struct td_error *err)
{
    const char *name = basename(file->name);
    *kind = kind_of_format(format_of_name(name));
    if (*kind != KIND_UNKNOWN || name_is_camera_raw(name))
        return TD_OK;
    if (name_is_table(name))
        *kind = SOURCE_CSV;
    else if (name_is_side_file(name))
        *kind = KIND_UNKNOWN;
    else if (name_is_records(name) || among_records)
        *kind = SOURCE_RECORDS;
    else if (file->size_bytes > 0)
        return kind_of_content(file->path, kind, &(struct hints){0}, err);
    return TD_OK;
}

static enum td_status fail_without_data(const struct listing *listing, const int *kinds,
                                        struct td_error *err)
{
    for (int i = 0; i < listing->file_count; i++)
        if (kinds[i] == SOURCE_IDX || name_is_table(listing->files[i].name))
            return td_fail(err, TD_BAD_DATA, "%s: a source of IDX or CSV is one file, such as %s",
                           listing->source, listing->files[i].path);
    for (int i = 0; i < listing->file_count; i++)
        if (kinds[i] == SOURCE_NPY)
            return td_fail(
                err, TD_BAD_DATA,
                "%s: a source of NumPy is one file of all the examples, such as %s; name "
                "it, or if each file is one example, join them with `numpy.stack`",
                listing->source, listing->files[i].path);
    if (listing->file_count == 0)
        return td_fail(err, TD_BAD_DATA, "%s: the folder holds no files", listing->source);
    for (int i = 0; i < listing->file_count; i++) {
        const char *advice = format_advice_for_name(listing->files[i].name);
        if (advice)
            return td_fail(err, TD_BAD_DATA,
                           "%s: holds no records, pictures or sounds, only files like %s, %s",
                           listing->source, listing->files[i].name, advice);
    }
    return td_fail(err, TD_BAD_DATA, "%s: holds no records, pictures or sounds, only files like %s",
                   listing->source, listing->files[0].name);
}

/* Keeps the one file that has its targets beside it, if there is just one. */
static bool keep_only_array(struct listing *listing, const int *kinds)
{
    int found = 0, index = 0;
    for (int i = 0; i < listing->file_count; i++) {
        char labels[PATH_MAX];
        if (kinds[i] != KIND_UNKNOWN && source_kinds[kinds[i]]->find_targets &&
            source_kinds[kinds[i]]->find_targets(listing->files[i].path, labels,
                                                 &(struct td_error){{0}}) == TD_OK) {
            found++;
            index = i;
        }
    }
    if (found != 1)
        return false;
    listing->kind = (enum source_kind)kinds[index];
    listing->files[0] = listing->files[index];
    listing->file_count = 1;
    return true;
}

static enum td_status keep_commonest_kind(struct listing *listing, int *kinds, struct td_error *err)
{
    int counts[SOURCE_KIND_COUNT + 1] = {0};
    for (int i = 0; i < listing->file_count; i++) {
        TD_TRY(
            kind_of_member(&listing->files[i],
                           counts[SOURCE_RECORDS] > counts[SOURCE_IMAGES] + counts[SOURCE_SOUNDS],
                           &kinds[i], err));
        counts[kinds[i]]++;
    }
    listing->kind = counts[SOURCE_SOUNDS] > counts[SOURCE_IMAGES] ? SOURCE_SOUNDS : SOURCE_IMAGES;
    if (counts[SOURCE_RECORDS] >= counts[listing->kind])
        listing->kind = SOURCE_RECORDS;
    if (counts[listing->kind] == 0)
        return keep_only_array(listing, kinds) ? TD_OK : fail_without_data(listing, kinds, err);

    int kept = 0;
    for (int i = 0; i < listing->file_count; i++) {
        if (listing->kind == SOURCE_RECORDS && kinds[i] == KIND_UNKNOWN)
            TD_TRY(kind_of_member(&listing->files[i], true, &kinds[i], err));
        if (kinds[i] == (int)listing->kind)
            listing->files[kept++] = listing->files[i];
        else if (!name_is_side_file(basename(listing->files[i].name)) &&
                 listing->stranger_count++ == 0)
            listing->first_stranger = listing->files[i].path;
    }
    listing->file_count = kept;
    return TD_OK;
}

bool listed_file_folder(const struct listed_file *file, char out[static NAME_MAX + 1])
{
    int length = (int)strcspn(file->name, "/");
    snprintf(out, NAME_MAX + 1, "%.*s", length, file->name);
    return file->name[length] == '/';
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* An empty folder may be a class that has no examples yet; one of notes or scripts is none. */
static enum td_status list_folders(struct listing *listing, struct buffer *folders,
                                   struct td_error *err)
{
    const char *last = "";
    for (int i = 0; last && i < listing->file_count; i++) {
        char name[NAME_MAX + 1];
        if (!listed_file_folder(&listing->files[i], name) || strcmp(name, last) == 0)
            continue;
        last = arena_strdup(&listing->arena, name);
        buffer_append(folders, (const void *)&last, sizeof last);
    }
    if (!last || folders->failed)
        return td_no_memory(err);
    listing->folder_count = (int)(folders->size / sizeof last);
    if (folders->data)
        qsort(folders->data, (size_t)listing->folder_count, sizeof last, compare_strings);
    return TD_OK;
}

static enum td_status find_and_identify(struct listing *listing, struct buffer *folders,
                                        struct td_error *err)
{
    bool single;
    TD_TRY(walk_source(listing, folders, &single, err));
    int *kinds = arena_alloc(&listing->arena, (size_t)listing->file_count, sizeof *kinds);
    if (!kinds)
        return td_no_memory(err);
    TD_TRY(single ? identify_file(listing, err) : keep_commonest_kind(listing, kinds, err));
    return list_folders(listing, folders, err);
}

enum td_status listing_open(const char *source, struct listing *out, struct td_error *err)
{
    *out = (struct listing){0};
    out->source = arena_strdup(&out->arena, source);
    struct buffer folders = {0};
    enum td_status st = out->source ? find_and_identify(out, &folders, err) : td_no_memory(err);
    out->folders = (const char **)folders.data;
    if (st != TD_OK)
        listing_close(out);
    return st;
}

void listing_close(struct listing *listing)
{
    free(listing->files);
    free((void *)listing->folders);
    arena_free(&listing->arena);
    *listing = (struct listing){0};
}
