/* The option table as the key reference of docs/job-file.md and of trainerd.conf(5). */
#pragma once

#include "base/buffer.h"

/* Appends the page at `path` to `current` as it is, and to `updated` with all that lies between its
 * two marker comments written anew. A .md page is Markdown, and any other is scdoc. */
enum td_status reference_render_page(const char *path, struct buffer *current,
                                     struct buffer *updated, struct td_error *err);
