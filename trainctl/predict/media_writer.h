/* Writes results as pictures and sounds. Each file appears whole or not at all. */
#pragma once

#include "base/files.h"
#include "trainctl/predict/item.h"

/* A TIFF that is being written, page by page. Zero-initialise it. */
struct page_stack {
    struct atomic_file *file;
    struct tiff_writer *tiff; /* on its temporary name */
    int pages;
    const char *direct; /* if set, a file that exists and is written in place of the `output` */
};

/* Writes the result of an item that is a file's only one, and sets its status. Any thread. */
void media_write(struct item *item, const struct pipeline_options *options);

/* The same for each of several pages, in order. The last completes the file, unless one of them
 * was bad; the result says whether it did. */
bool media_write_page(struct page_stack *stack, struct item *item,
                      const struct pipeline_options *options);
/* Writes an item that is a file's only one, or its next page, and leaves the stack open. */
void media_write_into(struct page_stack *stack, struct item *item,
                      const struct pipeline_options *options);
/* Removes a file that is not complete. */
void page_stack_close(struct page_stack *stack);
