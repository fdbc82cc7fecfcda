/* What sound.c and the file of each library ask of each other. */
#pragma once

#include "pipeline/codec/format.h"
#include "pipeline/codec/sound.h"

/* A sound so far. Its memory grows with what the file does hold, whatever that declares. */
struct sound_reading {
    bool keep; /* the values, and not only their count */
    int sample_rate, channels;
    int64_t frames;
    struct buffer values;
};

/* Each part of a file states these, and they must agree. */
enum td_status sound_begin_part(struct sound_reading *sound, int sample_rate, int channels,
                                struct td_error *err);
/* `values` is read only with `keep`. Refuses a sound that passes the limit. */
enum td_status sound_add(struct sound_reading *sound, const void *values, int64_t frames,
                         struct td_error *err);

enum td_status read_mp3(const uint8_t *data, size_t size, struct sound_reading *sound,
                        struct td_error *err);
enum td_status read_with_sndfile(const uint8_t *data, size_t size, struct sound_reading *sound,
                                 struct td_error *err);
