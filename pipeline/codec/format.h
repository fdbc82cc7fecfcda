/* What a file is, judged by its first bytes or by its name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

enum file_format {
    FORMAT_UNKNOWN,
    FORMAT_PNG,
    FORMAT_JPEG,
    FORMAT_TIFF,
    FORMAT_BMP,
    FORMAT_GIF,
    FORMAT_WEBP,
    FORMAT_PNM,
    FORMAT_WAV,
    FORMAT_FLAC,
    FORMAT_OGG,
    FORMAT_AIFF,
    FORMAT_MP3,
    FORMAT_HEIF, /* with AVIF: it cannot be read, but among pictures it is a bad file, not a
                    stranger */
};

/* For messages. */
#define PICTURE_FORMATS "PNG, JPEG, TIFF, BMP, GIF, WebP or PNM"
#define SOUND_FORMATS "WAV, FLAC, Ogg, AIFF or MP3"
#define CONVERT_PICTURE "`mogrify -format png FILE` (ImageMagick) converts it"

enum { FORMAT_SIGNATURE_BYTES = 32 }; /* format_of_content reads no more */
enum { FORMAT_ADVICE_BYTES = 262 };   /* nor format_advice_for_content */

/* Raw pixels can begin with any signature, so rule those out first, by their size. */
enum file_format format_of_content(const void *data, size_t size);
/* By the extension, in any letter case. */
enum file_format format_of_name(const char *path);

const char *format_name(enum file_format format); /* "PNG" */
bool format_is_image(enum file_format format);
bool format_is_sound(enum file_format format);

/* For a well-known kind of file that cannot be read: what it is and how to convert it, such as
 * "a zip archive; unpack it first". Otherwise NULL. */
const char *format_advice_for_name(const char *path);
const char *format_advice_for_content(const void *data, size_t size);
/* TD_BAD_DATA, saying what the bytes are in place of the `wanted` "a ... picture". */
enum td_status format_refuse(const void *data, size_t size, const char *wanted,
                             struct td_error *err);
