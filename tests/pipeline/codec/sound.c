#include "pipeline/codec/sound.h"

#include <math.h>
#include <sndfile.h>
#include <stdlib.h>

#include "base/files.h"
#include "tests/support/scratch.h"

TestSuite(sound, .init = scratch_enter, .fini = scratch_leave);

enum { RATE = 16000, FRAMES = 4000, CHANNELS = 2, VALUES = FRAMES * CHANNELS };

static struct td_error err;

/* libsndfile loses a few kilobytes when it gives up on a cut Vorbis header. */
/* NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer's name */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:vorbis_info_init";
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const struct kind {
    int format;
    double tolerance; /* of the mean error */
} kinds[] = {
    {SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 1e-2},   {SF_FORMAT_WAV | SF_FORMAT_PCM_16, 1e-4},
    {SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 1e-6}, {SF_FORMAT_WAV | SF_FORMAT_FLOAT, 0},
    {SF_FORMAT_RF64 | SF_FORMAT_PCM_16, 1e-4},  {SF_FORMAT_AIFF | SF_FORMAT_PCM_16, 1e-4},
    {SF_FORMAT_FLAC | SF_FORMAT_PCM_16, 1e-4},  {SF_FORMAT_OGG | SF_FORMAT_VORBIS, 5e-2},
    {SF_FORMAT_OGG | SF_FORMAT_OPUS, 5e-2},     {SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III, 5e-2},
};

static float tone(int index)
{
    int frame = index / CHANNELS;
    return sinf((float)frame * (index % CHANNELS ? 0.1f : 0.25f)) / 2;
}

static struct buffer tone_file(int format)
{
    static float values[VALUES];
    for (int i = 0; i < VALUES; i++)
        values[i] = tone(i);
    SF_INFO info = {.samplerate = RATE, .channels = CHANNELS, .format = format};
    SNDFILE *sound = sf_open("tone", SFM_WRITE, &info);
    cr_assert(sound && sf_writef_float(sound, values, FRAMES) == FRAMES && sf_close(sound) == 0);
    struct buffer file = {0};
    assert_ok(read_file("tone", SIZE_MAX, &file, &err));
    return file;
}

Test(sound, every_format)
{
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        struct buffer file = tone_file(kinds[k].format);
        struct samples sound;
        int rate;
        assert_ok(sound_decode(file.data, file.size, &sound, &rate, &err));
        cr_assert(rate == RATE && shape_equal(sound.shape, shape_of_image(1, FRAMES, CHANNELS)),
                  "format %#x: %s", kinds[k].format, shape_format(sound.shape).text);
        double error = 0;
        for (int i = 0; i < VALUES; i++)
            error += fabs(sample_get(&sound, (size_t)i) - tone(i)) / VALUES;
        cr_assert_leq(error, kinds[k].tolerance, "format %#x: %g", kinds[k].format, error);
        free(sound.data);
        buffer_free(&file);
    }
}

Test(sound, a_cut_file_is_refused)
{
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        if ((kinds[k].format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG)
            continue; /* any run of its frames is a whole file */
        struct buffer file = tone_file(kinds[k].format);
        for (size_t size = 0; size < file.size - 8; size += 1 + size / 8) {
            struct samples sound;
            int rate;
            cr_expect_eq(sound_decode(file.data, size, &sound, &rate, &err), TD_BAD_DATA,
                         "format %#x, %zu of %zu bytes", kinds[k].format, size, file.size);
        }
        buffer_free(&file);
    }
}

Test(sound, a_wav_is_clipped_and_nan_is_silence)
{
    struct buffer file = {0};
    struct samples sound;
    int rate;
    assert_ok(sound_encode_wav((float[]){0.5f, -3, NAN, INFINITY}, 4, 1, RATE, &file, &err));
    assert_ok(sound_decode(file.data, file.size, &sound, &rate, &err));
    cr_assert_arr_eq(sound.data, ((float[]){0.5f, -1, 0, 32767 / 32768.0f}), 4 * sizeof(float));
    free(sound.data);
    buffer_free(&file);
}

Test(sound, a_false_length_is_refused)
{
    struct buffer file = tone_file(SF_FORMAT_FLAC | SF_FORMAT_PCM_16);
    file.data[22] = 1; /* the count in STREAMINFO grows by 2^24 */
    struct samples sound;
    int rate;
    assert_fails(sound_decode(file.data, file.size, &sound, &rate, &err), TD_BAD_DATA,
                 "4000 of 16781216 samples");
    buffer_free(&file);
}
