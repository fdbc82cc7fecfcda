/* Names what bytes are, for the message when they are not what was expected. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* "a PNG image", "text" and the like, from the first bytes of a file; NULL if nothing is known. */
const char *file_kind(const uint8_t *head, size_t size);

/* The same for those kinds alone that a download leaves when it goes wrong, such as a web page. */
const char *file_stand_in(const uint8_t *head, size_t size);
