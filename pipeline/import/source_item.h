/* One example as a source yields it, and the decoding of its parts. Finding examples goes in
 * sequence and is quick; decoding can be done later, in any order and on any thread. */
#pragma once

#include "pipeline/codec/image.h"
#include "pipeline/import/file_bytes.h"

enum part_form {
    PART_ABSENT,
    PART_PICTURE, /* encoded */
    PART_SOUND,   /* encoded */
    PART_ARRAY,   /* of any type, perhaps unaligned */
    PART_NUMBERS, /* floats that were written as text */
    PART_RECORD,  /* a whole record, which nobody has looked into */
};

/* The input, or a target that is no class. */
struct part {
    enum part_form form;
    struct listed_file *file;
    const char *feature;    /* its key in a record, or NULL */
    uint64_t place;         /* of a page for image_decode_at, or the offset of a record */
    struct byte_span bytes; /* borrowed; without data, the part is all of the file */
    enum sample_type type;  /* of an array or numbers, as is `shape` */
    struct shape shape;
    struct channel_pages channels; /* of a picture in several pages */
    struct nodata nodata;          /* as its file declares */
    bool fills_nodata;
};

static inline struct part part_of_numbers(struct listed_file *file, const float *values,
                                          struct shape shape)
{
    struct byte_span bytes = {(const uint8_t *)values, shape_size(shape) * sizeof *values};
    return (struct part){PART_NUMBERS, file, .bytes = bytes, .type = SAMPLE_FLOAT32,
                         .shape = shape};
}

/* It is named by the input's file and by `index`. */
struct source_item {
    struct part input, target;
    int label; /* its class, where those are wanted */
    /* Pages and a table's rows count from 1, records and an array's items from 0, as in messages.
     * -1 for a whole file. */
    int64_t index;
    const char *unit; /* what `index` counts; NULL for records */
    int pages;        /* of the input's file */
    /* From 0 to 1, and decides its split. Examples of one group have the same. That of a bad item
     * may be unknown, and is then 1. */
    double lot;
    bool bad; /* it is left out, and the error says why; nothing else need be set */
};

/* Puts the like of "PATH: page 3: " before the message. */
void part_error_prefix(const struct source_item *item, const struct part *part,
                       struct td_error *err);

/* Appends the bytes that the item borrows; then source_item_point makes it borrow that copy. */
void source_item_copy(const struct source_item *item, struct buffer *out);
void source_item_point(struct source_item *item, const void *copy);

/* A part whose bytes are at hand. */
struct content {
    const struct source_item *item;
    struct part part;
    struct file_bytes file; /* if it had to be read */
};

struct appearance {
    enum sample_type type;
    struct shape shape;
    int sample_rate; /* 0 unless it is a sound */
};

/* Errors name the part, and leave nothing to close. */
enum td_status content_open(const struct source_item *item, const struct part *part,
                            struct content *out, struct td_error *err);
/* Returns `st`, the outcome of using it, unless its file has changed. Adds the part's name. */
enum td_status content_close(struct content *content, enum td_status st, struct td_error *err);

/* Reads headers only; of a file with pages, those of the first. */
enum td_status content_probe(const struct content *content, struct appearance *out,
                             struct td_error *err);
/* The caller frees out->data. Sets `*sample_rate` for a sound. */
enum td_status content_decode(const struct content *content, struct samples *out, int *sample_rate,
                              struct td_error *err);
