/* Made-up pictures and their files. The caller frees what comes back. */
#pragma once

#include "pipeline/codec/image.h"

struct samples random_picture(enum sample_type type, int height, int width, int channels);
bool same_pictures(const struct samples *a, const struct samples *b);

struct jpeg_kind {
    int channels;     /* 1, 3, or 4 for CMYK */
    int across, down; /* pixels per sample of colour */
    int orientation;  /* EXIF's */
    bool progressive;
};

struct buffer random_jpeg(struct jpeg_kind kind, int height, int width);
/* Small, and in colour. */
struct buffer random_file(enum file_format format);
