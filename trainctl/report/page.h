/* The HTML of a report. It has no script and refers to no other file. A lack of memory sticks to
 * the buffer. */
#pragma once

#include "base/buffer.h"

/* `title` is the user's text. */
void page_begin(struct buffer *page, const char *title);
void page_end(struct buffer *page);

/* Markup of our own. */
void page_add(struct buffer *page, const char *html);
/* Any bytes, as text. They may also stand in an attribute. */
void page_text(struct buffer *page, const char *text);
/* The same, between two pieces of markup. */
void page_wrap(struct buffer *page, const char *before, const char *text, const char *after);
/* A table's cell with so many decimals, or with a dash for NaN. */
void page_number(struct buffer *page, double value, int decimals, const char *unit);
/* A PNG, and a few words below it. */
void page_picture(struct buffer *page, const struct buffer *png, const char *caption);

/* Ten colours that are easily told apart, and then the same again. */
const unsigned char *page_colour(int index);
/* A patch of that colour, and what it stands for. */
void page_key(struct buffer *page, int colour, const char *name);
