/* WAV, AIFF, FLAC and Ogg, by libsndfile. */
#include <ctype.h>
#include <pthread.h>
#include <sndfile.h>
#include <string.h>

#include "pipeline/codec/memory_file.h"
#include "pipeline/codec/sound_reading.h"

enum { RF64_SIZE_AT = 20, VALUES_PER_READ = 8192, MAX_STRAY_BYTES = 1024 };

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

/* What may follow the samples: other chunks or tags, which begin with a name, or filling. */
static bool is_more_sound(const uint8_t *rest, size_t size)
{
    if (size <= MAX_STRAY_BYTES || memcmp(rest, "ID3", 3) == 0 ||
        memcmp(rest, rest + 1, size - 1) == 0)
        return false;
    return !isprint(rest[0]) || !isprint(rest[1]) || !isprint(rest[2]) || !isprint(rest[3]);
}

/* libsndfile takes the shorter of what a WAV or AIFF declares and holds, without complaint. */
static const char *length_problem(SNDFILE *file, enum file_format format, const uint8_t *data,
                                  size_t size)
{
    static const char cut[] = "the file is cut short";
    if (format != FORMAT_WAV && format != FORMAT_AIFF)
        return NULL;
    uint64_t rest; /* what follows the first 8 bytes, as an RF64 file's first chunk states it */
    if (size >= RF64_SIZE_AT + sizeof rest && memcmp(data, "RF64", 4) == 0) {
        memcpy(&rest, data + RF64_SIZE_AT, sizeof rest);
        return rest > size - 8 ? cut : NULL;
    }
    SF_CHUNK_INFO chunk = {.id_size = 4};
    memcpy(chunk.id, format == FORMAT_WAV ? "data" : "SSND", 4);
    SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(file, &chunk);
    if (!found || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR)
        return NULL;
    /* By its name and length, since the name alone can be part of a tag's text. */
    uint32_t length =
        memcmp(data, "RIFF", 4) == 0 ? chunk.datalen : __builtin_bswap32(chunk.datalen);
    memcpy(chunk.id + 4, &length, sizeof length);
    const uint8_t *start = memmem(data, size, chunk.id, 8);
    if (!start || chunk.datalen >= 0x7fff0000) /* written to a pipe, its length unknown */
        return NULL;
    size_t end = (size_t)(start - data) + 8 + chunk.datalen;
    if (end >= size)
        return end > size ? cut : NULL;
    end += chunk.datalen % 2 && data[end] == 0;
    return is_more_sound(data + end, size - end)
               ? "it holds more than its header declares; `ffmpeg -ignore_length 1 -i FILE "
                 "NEW.wav` saves all of it"
               : NULL;
}

static enum td_status read_frames(SNDFILE *file, SF_INFO info, enum file_format format,
                                  struct sound_reading *sound, struct td_error *err)
{
    bool known = info.frames != SF_COUNT_MAX;
    if (known && (!sound->keep || info.frames > MAX_SOUND_SAMPLES / info.channels))
        return sound_add(sound, NULL, info.frames, err);
    float values[VALUES_PER_READ]; /* libsndfile allows 1024 channels */
    sf_count_t frames = 0, got;
    do {
        frames += got = sf_readf_float(file, values, VALUES_PER_READ / info.channels);
        TD_TRY(sound_add(sound, values, got, err));
    } while (got > 0 && frames < info.frames && sf_error(file) == SF_ERR_NO_ERROR);
    if (known && frames != info.frames)
        return td_fail(err, TD_BAD_DATA, "damaged %s: %lld of %lld samples could be read",
                       format_name(format), (long long)frames, (long long)info.frames);
    if (sf_error(file) != SF_ERR_NO_ERROR)
        return td_fail(err, TD_BAD_DATA, "damaged %s: %s", format_name(format), sf_strerror(file));
    return TD_OK;
}

static enum td_status read_part(const uint8_t *data, size_t size, enum file_format format,
                                struct sound_reading *sound, struct td_error *err)
{
    struct memory_file bytes = {.data = data, .size = size};
    SF_INFO info = {0};
    SNDFILE *file;
    TD_TRY(open_sound(&bytes, &info, &file, err));
    /* Only FLAC may leave its length open. An Ogg stream's is in its last page. */
    const char *problem = info.frames == SF_COUNT_MAX && format != FORMAT_FLAC
                              ? "the file is cut short"
                              : length_problem(file, format, data, size);
    enum td_status st =
        problem ? td_fail(err, TD_BAD_DATA, "damaged %s: %s", format_name(format), problem)
                : sound_begin_part(sound, info.samplerate, info.channels, err);
    if (st == TD_OK)
        st = read_frames(file, info, format, sound, err);
    sf_close(file);
    return st;
}

/* An Ogg file can chain streams, of which libsndfile reads the first. Each begins with pages that
 * have the flag 2 and the position 0, and goes on with one that has no flag. */
static size_t link_size(const uint8_t *data, size_t size)
{
    static const char first_page[14] = "OggS\0\2", other_page[6] = "OggS";
    const uint8_t *body = memmem(data, size, other_page, sizeof other_page);
    const uint8_t *next =
        body ? memmem(body, size - (size_t)(body - data), first_page, sizeof first_page) : NULL;
    return next ? (size_t)(next - data) : size;
}

enum td_status read_with_sndfile(const uint8_t *data, size_t size, struct sound_reading *sound,
                                 struct td_error *err)
{
    enum file_format format = format_of_content(data, size);
    for (size_t at = 0, part; at < size; at += part) {
        part = format == FORMAT_OGG ? link_size(data + at, size - at) : size;
        TD_TRY(read_part(data + at, part, format, sound, err));
    }
    return TD_OK;
}
