/* Sound files (WAV, FLAC, Ogg, AIFF, MP3), to and from memory. Any thread; nothing is printed. */
#pragma once

#include "base/buffer.h"
#include "pipeline/codec/samples.h"

enum { MAX_SOUND_SAMPLES = 64 * 1024 * 1024 }; /* over all channels */

struct sound_info {
    struct shape shape; /* 1 x frames x channels */
    int sample_rate;
};

/* Reads headers only, where they state the length for certain. A bad file is TD_BAD_DATA; the
 * caller adds its name. */
enum td_status sound_probe(const void *data, size_t size, struct sound_info *out,
                           struct td_error *err);

/* float32 in [-1, 1]. On TD_OK the caller frees out->data; otherwise it is NULL. */
enum td_status sound_decode(const void *data, size_t size, struct samples *out, int *sample_rate,
                            struct td_error *err);

/* Makes a decoded sound mono by averaging, or repeats a mono one; other changes are TD_BAD_DATA.
 * May replace sound->data. */
enum td_status sound_set_channels(struct samples *sound, int channels, struct td_error *err);

/* The length of a sound of `frames` once it is resampled; at least 1. */
int64_t sound_resampled_frames(int frames, int from_rate, int to_rate);
/* Replaces sound->data. Rates that differ more than 256 times are TD_BAD_DATA. */
enum td_status sound_resample(struct samples *sound, int from_rate, int to_rate,
                              struct td_error *err);

/* Appends a 16-bit PCM WAV of `values`, [frames, channels], clipped to [-1, 1]. NaN is silence. */
enum td_status sound_encode_wav(const float *values, int frames, int channels, int sample_rate,
                                struct buffer *out, struct td_error *err);
