/* Reads one of the user's pictures or sounds into the form in which it is stored. Any thread.
 * Errors name the file. */
#pragma once

#include "pipeline/codec/format.h"
#include "pipeline/import/shards.h"

struct page {
    const struct listed_file *file;
    int number;              /* from 1; 0 in a file that has only one */
    enum file_format format; /* of the content, once the page is loaded */
    uint64_t place;          /* for image_decode_at */
};

/* For files that may be larger than memory. An empty file gives an empty span. */
enum td_status media_file_map(const char *path, struct byte_span *out, struct td_error *err);
void media_file_unmap(struct byte_span file);

/* Appends a uint64_t place for each page. Opens only files that are named as TIFFs. */
enum td_status media_file_list_pages(const struct listed_file *file, struct buffer *places,
                                     struct td_error *err);

/* Zero-initialise it, and free it whatever the outcome. */
struct loaded_media {
    struct stored_tensor tensor;
    struct buffer jpeg;
};

enum td_status media_file_load(struct page *page, bool is_sound,
                               const struct tensor_options *tensor, enum fit fit,
                               struct buffer *scratch, struct loaded_media *out,
                               struct td_error *err);
void loaded_media_free(struct loaded_media *media);

/* Puts "PATH: " or "PATH: page 3: " before the message. */
void page_error_prefix(struct page page, struct td_error *err);
