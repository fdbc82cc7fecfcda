/* MP3, by libmpg123. Through libsndfile it would end at a length guessed from the first frame. */
#include <mpg123.h>
#include <string.h>

#include "pipeline/codec/sound_reading.h"

enum { MAX_STRAY_BYTES = 16 }; /* fewer than any frame has */

static enum td_status fail(mpg123_handle *decoder, struct td_error *err)
{
    if (mpg123_errcode(decoder) == MPG123_OUT_OF_MEM)
        return td_no_memory(err);
    return td_fail(err, TD_BAD_DATA, "damaged MP3: %s", mpg123_strerror(decoder));
}

/* libmpg123 passes over whatever is no frame, and the sound then jumps. Only the tags of files that
 * were joined belong between frames. */
static bool is_harmless_gap(const uint8_t *gap, size_t size)
{
    return size <= MAX_STRAY_BYTES || memcmp(gap, "ID3", 3) == 0 || memcmp(gap, "TAG", 3) == 0 ||
           memcmp(gap, "APETAGEX", 8) == 0;
}

static enum td_status read_frames(mpg123_handle *decoder, const uint8_t *data,
                                  struct sound_reading *sound, struct td_error *err)
{
    off_t end = 0;
    for (;;) {
        off_t number;
        unsigned char *values;
        size_t size;
        int code = mpg123_decode_frame(decoder, &number, &values, &size);
        if (code == MPG123_NEED_MORE || code == MPG123_DONE)
            return TD_OK;
        struct mpg123_frameinfo frame;
        if ((code != MPG123_OK && code != MPG123_NEW_FORMAT) ||
            mpg123_info(decoder, &frame) != MPG123_OK)
            return fail(decoder, err);
        if (code == MPG123_NEW_FORMAT) {
            TD_TRY(
                sound_begin_part(sound, (int)frame.rate, frame.mode == MPG123_M_MONO ? 1 : 2, err));
            continue;
        }
        off_t start = mpg123_framepos(decoder);
        if (end > 0 && start > end && !is_harmless_gap(data + end, (size_t)(start - end)))
            return td_fail(err, TD_BAD_DATA,
                           "damaged MP3: the %lld bytes at offset %lld are no frames",
                           (long long)(start - end), (long long)end);
        end = start + frame.framesize;
        TD_TRY(sound_add(sound, values, (int64_t)(size / sizeof(float)) / sound->channels, err));
    }
}

static enum td_status read_stream(mpg123_handle *decoder, const uint8_t *data, size_t size,
                                  struct sound_reading *sound, struct td_error *err)
{
    mpg123_param(decoder, MPG123_REMOVE_FLAGS, MPG123_AUTO_RESAMPLE, 0);
    mpg123_param(decoder, MPG123_ADD_FLAGS,
                 MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_QUIET | MPG123_SKIP_ID3V2, 0);
    mpg123_param(decoder, MPG123_RESYNC_LIMIT, -1, 0); /* tags at the end can be long */
    if (mpg123_open_feed(decoder) != MPG123_OK || mpg123_feed(decoder, data, size) != MPG123_OK)
        return fail(decoder, err);
    long rate;
    int channels, encoding, code = mpg123_getformat(decoder, &rate, &channels, &encoding);
    if (code != MPG123_OK)
        return code == MPG123_NEED_MORE
                   ? td_fail(err, TD_BAD_DATA, "damaged MP3: it holds no frames")
                   : fail(decoder, err);
    TD_TRY(sound_begin_part(sound, (int)rate, channels, err));
    /* Fed its bytes, it knows a length only from a Xing frame. Encoders differ on whether that
     * frame counts. */
    off_t declared = mpg123_length(decoder), slack = mpg123_spf(decoder);
    TD_TRY(read_frames(decoder, data, sound, err));
    if (sound->frames + slack < declared)
        return td_fail(err, TD_BAD_DATA,
                       "damaged MP3: the file is cut short, after %lld of %lld samples",
                       (long long)sound->frames, (long long)declared);
    return TD_OK;
}

enum td_status read_mp3(const uint8_t *data, size_t size, struct sound_reading *sound,
                        struct td_error *err)
{
    mpg123_handle *decoder = mpg123_new(NULL, NULL);
    enum td_status st = decoder ? read_stream(decoder, data, size, sound, err) : td_no_memory(err);
    mpg123_delete(decoder);
    return st;
}
