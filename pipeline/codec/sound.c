#include "pipeline/codec/sound.h"

#include <math.h>
#include <soxr.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/sound_reading.h"

enum td_status sound_begin_part(struct sound_reading *sound, int sample_rate, int channels,
                                struct td_error *err)
{
    if (sound->frames > 0 && (sample_rate != sound->sample_rate || channels != sound->channels))
        return td_fail(err, TD_BAD_DATA,
                       "it joins sounds of different kinds: %d channels at %d Hz, then %d at %d "
                       "Hz; `ffmpeg -i FILE FILE.wav` makes them one",
                       sound->channels, sound->sample_rate, channels, sample_rate);
    sound->sample_rate = sample_rate;
    sound->channels = channels;
    return TD_OK;
}

enum td_status sound_add(struct sound_reading *sound, const void *values, int64_t frames,
                         struct td_error *err)
{
    if (frames > MAX_SOUND_SAMPLES / sound->channels - sound->frames)
        return td_fail(err, TD_BAD_DATA, "the sound is over the limit of %d samples",
                       MAX_SOUND_SAMPLES);
    sound->frames += frames;
    if (sound->keep) /* without memory it reads on, so that damage is found on every machine */
        buffer_append(&sound->values, values, (size_t)(frames * sound->channels) * sizeof(float));
    return TD_OK;
}

/* Taggers put ID3 before any kind of sound. Its length has 7 bits in each of four bytes. */
static size_t tag_size(const uint8_t *data, size_t size)
{
    enum { HEADER_BYTES = 10, HAS_FOOTER = 0x10 };
    if (size < HEADER_BYTES || memcmp(data, "ID3", 3) != 0)
        return 0;
    size_t length = 0;
    for (int i = 6; i < HEADER_BYTES; i++)
        length = length << 7 | (data[i] & 0x7f);
    length += data[5] & HAS_FOOTER ? 2 * HEADER_BYTES : HEADER_BYTES;
    return length < size ? length : 0;
}

static enum td_status read_sound(const uint8_t *data, size_t size, struct sound_reading *sound,
                                 struct td_error *err)
{
    if (!format_is_sound(format_of_content(data, size)))
        return format_refuse(data, size, "a " SOUND_FORMATS " sound", err);
    size_t tag = tag_size(data, size);
    enum file_format format = format_of_content(data + tag, size - tag);
    if (format_is_sound(format) && format != FORMAT_MP3)
        TD_TRY(read_with_sndfile(data + tag, size - tag, sound, err));
    else
        TD_TRY(read_mp3(data, size, sound, err));
    if (sound->frames == 0)
        return td_fail(err, TD_BAD_DATA, "the sound has no samples");
    return buffer_status(&sound->values, err);
}

enum td_status sound_probe(const void *data, size_t size, struct sound_info *out,
                           struct td_error *err)
{
    struct sound_reading sound = {0};
    TD_TRY(read_sound(data, size, &sound, err));
    *out = (struct sound_info){shape_of_image(1, (int)sound.frames, sound.channels),
                               sound.sample_rate};
    return TD_OK;
}

enum td_status sound_decode(const void *data, size_t size, struct samples *out, int *sample_rate,
                            struct td_error *err)
{
    struct sound_reading sound = {.keep = true};
    enum td_status st = read_sound(data, size, &sound, err);
    if (st != TD_OK)
        buffer_free(&sound.values);
    *out = (struct samples){SAMPLE_FLOAT32, shape_of_image(1, (int)sound.frames, sound.channels),
                            sound.values.data};
    *sample_rate = sound.sample_rate;
    return st;
}

enum td_status sound_set_channels(struct samples *sound, int channels, struct td_error *err)
{
    int have = sound->shape.channels, frames = sound->shape.width;
    if (have == channels)
        return TD_OK;
    if (have != 1 && channels != 1)
        return td_fail(err, TD_BAD_DATA, "expected %d channels, found %d", channels, have);
    float *mixed = malloc((size_t)frames * (size_t)channels * sizeof *mixed);
    if (!mixed)
        return td_no_memory(err);
    const float *from = sound->data;
    float *to = mixed;
    for (int i = 0; i < frames; i++) {
        float sum = 0;
        for (int c = 0; c < have; c++)
            sum += *from++;
        for (int c = 0; c < channels; c++)
            *to++ = sum / (float)have;
    }
    free(sound->data);
    sound->data = mixed;
    sound->shape.channels = channels;
    return TD_OK;
}

int64_t sound_resampled_frames(int frames, int from_rate, int to_rate)
{
    return llround(fmax((double)frames * to_rate / from_rate, 1));
}

enum td_status sound_resample(struct samples *sound, int from_rate, int to_rate,
                              struct td_error *err)
{
    enum { MAX_RATIO = 256 };
    int channels = sound->shape.channels;
    if (fmax(from_rate, to_rate) > MAX_RATIO * fmin(from_rate, to_rate))
        return td_fail(err, TD_BAD_DATA, "recorded at %d Hz, which is too far from %d to resample",
                       from_rate, to_rate);
    int64_t frames = sound_resampled_frames(sound->shape.width, from_rate, to_rate);
    if (frames > MAX_SOUND_SAMPLES / channels)
        return td_fail(err, TD_BAD_DATA, "at %d Hz the sound is over the limit of %d samples",
                       to_rate, MAX_SOUND_SAMPLES);
    float *values = calloc((size_t)frames * (size_t)channels, sizeof *values);
    /* With these arguments it fails only for want of memory. */
    if (!values || soxr_oneshot(from_rate, to_rate, (unsigned)channels, sound->data,
                                (size_t)sound->shape.width, NULL, values, (size_t)frames, NULL,
                                NULL, NULL, NULL)) {
        free(values);
        return td_no_memory(err);
    }
    free(sound->data);
    sound->data = values;
    sound->shape.width = (int)frames;
    return TD_OK;
}

static short to_pcm(float value)
{
    if (isnan(value))
        return 0;
    return (short)lrintf(fmaxf(fminf(value * 32768, INT16_MAX), INT16_MIN));
}

enum td_status sound_encode_wav(const float *values, int frames, int channels, int sample_rate,
                                struct buffer *out, struct td_error *err)
{
    uint32_t frame_bytes = (uint32_t)channels * 2, size = (uint32_t)frames * frame_bytes;
    const struct {
        char riff[4];
        uint32_t rest_size;
        char wave_format[8];
        uint32_t format_size;
        uint16_t encoding, channels;
        uint32_t rate, bytes_per_second;
        uint16_t frame_bytes, bits;
        char data[4];
        uint32_t data_size;
    } header = {"RIFF",
                36 + size,
                "WAVEfmt ",
                16,
                1,
                (uint16_t)channels,
                (uint32_t)sample_rate,
                (uint32_t)sample_rate * frame_bytes,
                (uint16_t)frame_bytes,
                16,
                "data",
                size};
    buffer_append(out, &header, sizeof header);
    for (size_t i = 0; i < size / 2; i++)
        buffer_append(out, &(short){to_pcm(values[i])}, 2);
    return buffer_status(out, err);
}
