#include "pipeline/codec/sound.h"

#include <math.h>
#include <pthread.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/format.h"
#include "pipeline/codec/memory_file.h"

enum { RF64_SIZE_AT = 20, FRAMES_PER_READ = 16384 };

static sf_count_t measure(void *file)
{
    return (sf_count_t)((struct memory_file *)file)->size;
}

static sf_count_t seek(sf_count_t offset, int whence, void *file)
{
    return (sf_count_t)memory_file_seek(file, (uint64_t)offset, whence);
}

static sf_count_t read_bytes(void *out, sf_count_t size, void *file)
{
    return (sf_count_t)memory_file_read(file, out, (size_t)size);
}

static sf_count_t tell(void *file)
{
    return (sf_count_t)((struct memory_file *)file)->position;
}

static enum td_status open_sound(struct memory_file *file, SF_INFO *info, SNDFILE **out,
                                 struct td_error *err)
{
    /* libsndfile keeps the reason for a failed open in a global. */
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    SF_VIRTUAL_IO io = {measure, seek, read_bytes, NULL, tell};
    pthread_mutex_lock(&opening);
    *out = sf_open_virtual(&io, SFM_READ, info, file);
    if (!*out)
        td_error_set(err, "damaged sound file: %s", sf_strerror(NULL));
    pthread_mutex_unlock(&opening);
    return *out ? TD_OK : strstr(err->message, "malloc") ? td_no_memory(err) : TD_BAD_DATA;
}

/* libsndfile reads what is left of a cut WAV or AIFF without complaint. */
static bool is_cut(SNDFILE *sound, enum file_format format, size_t size, const uint8_t *data)
{
    if (format != FORMAT_WAV && format != FORMAT_AIFF)
        return false;
    uint64_t rest; /* what follows the first 8 bytes, as an RF64 file's first chunk states it */
    if (size >= RF64_SIZE_AT + sizeof rest && memcmp(data, "RF64", 4) == 0) {
        memcpy(&rest, data + RF64_SIZE_AT, sizeof rest);
        return rest > size - 8;
    }
    SF_CHUNK_INFO chunk = {.id_size = 4};
    memcpy(chunk.id, format == FORMAT_WAV ? "data" : "SSND", 4);
    SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(sound, &chunk);
    const uint8_t *start = memmem(data, size, chunk.id, 4);
    if (!found || !start || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR)
        return false;
    bool streamed = chunk.datalen >= 0x7fff0000; /* written to a pipe, its length unknown */
    return !streamed && (size_t)(start - data) + 8 + chunk.datalen > size;
}

/* The memory grows with what the file does hold, whatever it declares. */
static enum td_status read_frames(SNDFILE *sound, enum file_format format, struct samples *out,
                                  struct td_error *err)
{
    struct buffer values = {0};
    size_t frame_bytes = (size_t)out->shape.channels * sizeof(float);
    sf_count_t frames = 0, wanted = 0, got = 0;
    for (; got == wanted && !sf_error(sound) && frames < out->shape.width; frames += got) {
        wanted = out->shape.width - frames < FRAMES_PER_READ ? out->shape.width - frames
                                                             : FRAMES_PER_READ;
        float *room = buffer_extend(&values, (size_t)wanted * frame_bytes);
        got = room ? sf_readf_float(sound, room, wanted) : 0;
    }
    out->data = values.data;
    if (format == FORMAT_MP3 && frames > 0) /* its length is only an estimate */
        out->shape.width = (int)frames;
    if (!values.failed && frames == out->shape.width && sf_error(sound) == SF_ERR_NO_ERROR)
        return TD_OK;
    free(out->data);
    out->data = NULL;
    TD_TRY(buffer_status(&values, err));
    return td_fail(err, TD_BAD_DATA, "damaged %s: %lld of %d samples could be read",
                   format_name(format), (long long)frames, out->shape.width);
}

static enum td_status decode(const void *data, size_t size, bool frames, struct samples *out,
                             int *sample_rate, struct td_error *err)
{
    *out = (struct samples){.type = SAMPLE_FLOAT32};
    enum file_format format = format_of_content(data, size);
    if (!format_is_sound(format))
        return td_fail(err, TD_BAD_DATA, "%s",
                       size ? "not a WAV, FLAC, Ogg, AIFF or MP3 sound" : "the file is empty");
    struct memory_file file = {.data = data, .size = size};
    SF_INFO info = {0};
    SNDFILE *sound;
    TD_TRY(open_sound(&file, &info, &sound, err));

    enum td_status st = TD_OK;
    if (info.frames == SF_COUNT_MAX || is_cut(sound, format, size, data))
        st = td_fail(err, TD_BAD_DATA, "damaged %s: the file is cut short", format_name(format));
    else if (info.frames <= 0)
        st = td_fail(err, TD_BAD_DATA, "the sound has no samples");
    else if (info.frames > MAX_SOUND_SAMPLES / info.channels)
        st = td_fail(err, TD_BAD_DATA, "the sound is over the limit of %d samples",
                     MAX_SOUND_SAMPLES);
    if (st == TD_OK) {
        out->shape = shape_of_image(1, (int)info.frames, info.channels);
        *sample_rate = info.samplerate;
        if (frames)
            st = read_frames(sound, format, out, err);
    }
    sf_close(sound);
    return st;
}

enum td_status sound_probe(const void *data, size_t size, struct sound_info *out,
                           struct td_error *err)
{
    struct samples sound;
    TD_TRY(decode(data, size, false, &sound, &out->sample_rate, err));
    out->shape = sound.shape;
    return TD_OK;
}

enum td_status sound_decode(const void *data, size_t size, struct samples *out, int *sample_rate,
                            struct td_error *err)
{
    return decode(data, size, true, out, sample_rate, err);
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
