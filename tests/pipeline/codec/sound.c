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

static struct buffer tone_at(int format, int rate)
{
    static float values[VALUES];
    for (int i = 0; i < VALUES; i++)
        values[i] = tone(i);
    SF_INFO info = {.samplerate = rate, .channels = CHANNELS, .format = format};
    SNDFILE *sound = sf_open("tone", SFM_WRITE, &info);
    cr_assert(sound && sf_writef_float(sound, values, FRAMES) == FRAMES && sf_close(sound) == 0);
    struct buffer file = {0};
    assert_ok(read_file("tone", SIZE_MAX, &file, &err));
    return file;
}

static struct buffer tone_file(int format)
{
    return tone_at(format, RATE);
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
        struct buffer file = tone_file(kinds[k].format);
        bool mp3 =
            (kinds[k].format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG; /* it may lack a frame */
        for (size_t size = 0; size < (mp3 ? file.size / 2 : file.size - 8); size += 1 + size / 8) {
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

/* Probing and decoding agree on the length, which it returns. */
static int decode_file(const struct buffer *file, struct samples *sound)
{
    struct sound_info info;
    int rate;
    assert_ok(sound_probe(file->data, file->size, &info, &err));
    assert_ok(sound_decode(file->data, file->size, sound, &rate, &err));
    cr_assert(shape_equal(info.shape, sound->shape) && rate == RATE && info.sample_rate == RATE);
    return sound->shape.width;
}

/* `changed` holds the sound of `original`, `times` over. Frees both. */
static void expect_same_sound(struct buffer original, struct buffer changed, int times)
{
    struct samples expected, found;
    int frames = decode_file(&original, &expected);
    cr_assert_eq(decode_file(&changed, &found), times * frames);
    for (size_t i = 0, size = samples_size_bytes(&expected); i < (size_t)times; i++)
        cr_assert_arr_eq((char *)found.data + i * size, expected.data, size);
    free(expected.data);
    free(found.data);
    buffer_free(&original);
    buffer_free(&changed);
}

static void expect_refusal(struct buffer file, const char *words)
{
    struct samples sound;
    int rate;
    assert_fails(sound_decode(file.data, file.size, &sound, &rate, &err), TD_BAD_DATA, words);
    buffer_free(&file);
}

/* Frees both. */
static struct buffer joined(struct buffer first, struct buffer second)
{
    buffer_append(&first, second.data, second.size);
    buffer_free(&second);
    return first;
}

enum {
    WAV = SF_FORMAT_WAV | SF_FORMAT_PCM_16,
    FLAC = SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
    VORBIS = SF_FORMAT_OGG | SF_FORMAT_VORBIS,
    OPUS = SF_FORMAT_OGG | SF_FORMAT_OPUS,
    MP3 = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III,
};

Test(sound, a_flac_may_leave_its_length_open)
{
    struct buffer piped = tone_file(FLAC), damaged = tone_file(FLAC);
    memset(piped.data + 22, 0, 4);
    expect_same_sound(tone_file(FLAC), piped, 1);
    memset(damaged.data + 22, 0, 4);
    damaged.data[damaged.size / 2] ^= 1;
    expect_refusal(damaged, "damaged FLAC");
    struct buffer cut = tone_file(FLAC);
    memset(cut.data + 22, 0, 4);
    cut.size -= 100;
    expect_refusal(cut, "");
}

Test(sound, every_link_of_an_ogg_chain_is_read)
{
    expect_same_sound(tone_file(VORBIS), joined(tone_file(VORBIS), tone_file(VORBIS)), 2);
    expect_same_sound(tone_file(OPUS), joined(tone_file(OPUS), tone_file(OPUS)), 2);
    expect_refusal(joined(tone_file(VORBIS), tone_at(VORBIS, 2 * RATE)), "then 2 at 32000 Hz");
    struct buffer cut = joined(tone_file(VORBIS), tone_file(VORBIS));
    cut.size -= 20;
    expect_refusal(cut, "");
}

Test(sound, an_id3_tag_may_come_before_any_format)
{
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        struct buffer tag = {0};
        buffer_append(&tag, (char[10 + 129]){"ID3\3\0\0\0\0\1\1"}, 10 + 129);
        expect_same_sound(tone_file(kinds[k].format), joined(tag, tone_file(kinds[k].format)), 1);
    }
}

Test(sound, a_wav_with_more_sound_than_it_declares_is_refused)
{
    struct buffer unclosed = tone_file(WAV), tagged = tone_file(WAV);
    memcpy(unclosed.data + 40, &(uint32_t){4000}, 4);
    expect_refusal(unclosed, "more than its header declares");
    buffer_append(&tagged, (char[8 + 2048]){"JUNK\0\x08"}, 8 + 2048);
    expect_same_sound(tone_file(WAV), tagged, 1);
}

/* Frames of silence in MPEG 2 at 16 kHz, whose bit rate falls after the first. */
static struct buffer silent_mp3(int frames, bool checksums)
{
    struct buffer file = {0};
    for (int i = 0; i < frames; i++) {
        uint8_t frame[720] = {0xff, checksums ? 0xf2 : 0xf3, i == 0 ? 0xe8 : 0x48};
        buffer_append(&file, frame, i == 0 ? 720 : 144);
    }
    return file;
}

Test(sound, an_mp3_without_a_xing_frame_is_read_to_its_end)
{
    for (int checksums = 0; checksums <= 1; checksums++) {
        struct buffer file = silent_mp3(40, checksums);
        struct samples sound;
        cr_assert_eq(decode_file(&file, &sound), 40 * 576);
        free(sound.data);
        buffer_free(&file);
    }
}

Test(sound, an_mp3_may_be_joined_or_tagged_but_has_no_hole)
{
    struct buffer tagged = tone_file(MP3), holed = silent_mp3(40, false);
    buffer_append(&tagged, (char[5000]){"APETAGEX"}, 5000);
    buffer_append(&tagged, (char[128]){"TAG"}, 128);
    expect_same_sound(tone_file(MP3), tagged, 1);

    struct buffer both = tone_file(MP3);
    buffer_append(&both, (char[128]){"TAG"}, 128);
    both = joined(both, tone_file(MP3));
    struct samples sound;
    cr_assert_geq(decode_file(&both, &sound), 2 * FRAMES);
    free(sound.data);
    buffer_free(&both);

    memset(holed.data + 720 + (size_t)10 * 144, 0, 200);
    expect_refusal(holed, "the 288 bytes at offset 2160 are no frames");
}
