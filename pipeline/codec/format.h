/* What a file is, judged by its first bytes or by its name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum file_format {
    FORMAT_UNKNOWN,
    FORMAT_PNG,
    FORMAT_JPEG,
    FORMAT_TIFF,
    FORMAT_BMP,
    FORMAT_WAV,
    FORMAT_FLAC,
    FORMAT_OGG,
    FORMAT_AIFF,
    FORMAT_MP3,
    /* Pictures that we know by sight only, so that a message can name them. */
    FORMAT_GIF,
    FORMAT_WEBP,
    FORMAT_HEIF,
};

enum { FORMAT_SIGNATURE_BYTES = 32 }; /* format_of_content reads no more */

/* Raw pixels can begin with any signature, so rule those out first, by their size. */
enum file_format format_of_content(const void *data, size_t size);
/* By the extension, in any letter case. */
enum file_format format_of_name(const char *path);

const char *format_name(enum file_format format); /* "PNG" */
bool format_is_image(enum file_format format);
bool format_is_sound(enum file_format format);
