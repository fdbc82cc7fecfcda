/* Makes the data of the example jobs, for scripts/demo:
 *
 *     demo_data noisy IDX_IMAGES NOISY_DIR CLEAN_DIR    pictures with and without noise
 *     demo_data tones COUNT NOISY_DIR CLEAN_DIR         melodies with and without hiss
 *     demo_data photos TRAIN_DIR TEST_DIR PICTURE...    small grey copies of photographs
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/random.h"
#include "pipeline/codec/image.h"
#include "pipeline/codec/sound.h"
#include "pipeline/codec/transform.h"
#include "pipeline/import/idx.h"

enum { PICTURE_NOISE = 50 };
enum { SAMPLE_RATE = 8000, NOTES = 4, NOTE_SAMPLES = 2000, MELODY_SAMPLES = NOTES * NOTE_SAMPLES };
enum { PHOTO_SIDE = 512, PHOTOS_PER_TEST_PHOTO = 5, MAX_PHOTO_BYTES = 1 << 30 };

static const float HISS = 0.1f;

/* Without syncing: there are many files, and they can be made again. Frees `contents`. */
static enum td_status save(enum td_status encoded, struct buffer *contents, const char *folder,
                           int index, const char *extension, struct td_error *err)
{
    char path[PATH_MAX];
    enum td_status st = encoded;
    if (st == TD_OK)
        st = path_format(path, err, "%s/%05d.%s", folder, index, extension);
    if (st == TD_OK) {
        FILE *file = fopen(path, "wb");
        bool written = file && fwrite(contents->data, contents->size, 1, file) == 1;
        if ((file && fclose(file) != 0) || !written)
            st = td_fail_errno(err, TD_IO, "%s", path);
    }
    buffer_free(contents);
    return st;
}

static enum td_status save_picture(const struct samples *picture, const char *folder, int index,
                                   struct td_error *err)
{
    struct buffer png = {0};
    enum td_status st = image_encode_png(picture, PNG_EFFORT_FAST, &png, err);
    return save(st, &png, folder, index, "png", err);
}

static enum td_status save_sound(const float *sound, const char *folder, int index,
                                 struct td_error *err)
{
    struct buffer wav = {0};
    enum td_status st = sound_encode_wav(sound, MELODY_SAMPLES, 1, SAMPLE_RATE, &wav, err);
    return save(st, &wav, folder, index, "wav", err);
}

/* The training and test sets differ in size, which gives them different random numbers. */
static uint64_t item_key(int64_t count, int index)
{
    return random_bits(random_key(count, RANDOM_NOISE), index);
}

static enum td_status write_noisy_pictures(struct idx_reader *reader, int64_t count,
                                           struct samples *picture, const char *noisy_dir,
                                           const char *clean_dir, struct td_error *err)
{
    uint8_t *pixels = picture->data;
    for (int index = 0; index < count; index++) {
        TD_TRY(idx_next(reader, pixels, err));
        TD_TRY(save_picture(picture, clean_dir, index, err));
        for (size_t i = 0; i < shape_size(picture->shape); i++) {
            float value = pixels[i] + PICTURE_NOISE * random_normal(item_key(count, index), i);
            pixels[i] = (uint8_t)lrintf(fminf(fmaxf(value, 0), 255));
        }
        TD_TRY(save_picture(picture, noisy_dir, index, err));
    }
    return TD_OK;
}

static enum td_status make_noisy(const char *images, const char *noisy_dir, const char *clean_dir,
                                 struct td_error *err)
{
    struct idx_reader *reader;
    struct idx_header header;
    TD_TRY(idx_open(images, &reader, &header, err));
    struct samples picture = {SAMPLE_UINT8, header.shape, malloc(shape_size(header.shape))};
    enum td_status st;
    if (header.type != SAMPLE_UINT8)
        st = td_fail(err, TD_BAD_DATA, "%s: the values are not bytes", images);
    else if (!picture.data)
        st = td_no_memory(err);
    else
        st = write_noisy_pictures(reader, header.count, &picture, noisy_dir, clean_dir, err);
    free(picture.data);
    idx_close(reader);
    return st;
}

/* Plucked notes from two octaves of a pentatonic scale, each with one overtone. */
static void compose(uint64_t key, float melody[static MELODY_SAMPLES])
{
    static const int semitones[] = {0, 3, 5, 7, 10, 12, 15, 17, 19, 22};
    for (int note = 0; note < NOTES; note++) {
        double hertz = 220 * exp2(semitones[random_below(key, note, COUNT_OF(semitones))] / 12.0);
        for (int i = 0; i < NOTE_SAMPLES; i++) {
            double seconds = (double)i / SAMPLE_RATE, phase = 2 * M_PI * hertz * seconds;
            double loudness = 0.5 * fmin(seconds * 200, 1) * exp(-12 * seconds);
            *melody++ = (float)(loudness * (sin(phase) + 0.3 * sin(2 * phase)));
        }
    }
}

static enum td_status make_tones(long count, const char *noisy_dir, const char *clean_dir,
                                 struct td_error *err)
{
    for (int index = 0; index < count; index++) {
        float melody[MELODY_SAMPLES];
        uint64_t key = item_key(count, index);
        compose(key, melody);
        TD_TRY(save_sound(melody, clean_dir, index, err));
        for (int i = 0; i < MELODY_SAMPLES; i++)
            melody[i] += HISS * random_normal(key, NOTES + i);
        TD_TRY(save_sound(melody, noisy_dir, index, err));
    }
    return TD_OK;
}

/* Shrinking averages away a camera's own noise and JPEG's blocks, which leaves a clean picture. */
static enum td_status shrink_to_grey(struct samples *photo, struct td_error *err)
{
    if (photo->type != SAMPLE_UINT8)
        return td_fail(err, TD_BAD_DATA, "not an 8-bit picture");
    TD_TRY(image_set_channels(photo, 1, err));
    struct shape shape = photo->shape;
    double scale = fmin(1, PHOTO_SIDE / fmin(shape.height, shape.width));
    return image_resize(photo, (int)lrint(shape.height * scale), (int)lrint(shape.width * scale),
                        err);
}

static enum td_status load_photo(const char *path, struct samples *photo, struct td_error *err)
{
    struct buffer file = {0};
    enum td_status st = read_file(path, MAX_PHOTO_BYTES, &file, err);
    if (st == TD_OK) {
        st = image_decode(file.data, file.size, 0, photo, err);
        if (st == TD_OK)
            st = shrink_to_grey(photo, err);
        if (st != TD_OK)
            td_error_prefix(err, "%s", path);
    }
    buffer_free(&file);
    return st;
}

static enum td_status make_photos(const char *train_dir, const char *test_dir, char **paths,
                                  int count, struct td_error *err)
{
    int made = 0;
    for (int i = 0; i < count; i++) {
        struct samples photo = {0};
        enum td_status st = load_photo(paths[i], &photo, err);
        if (st == TD_OK) {
            const char *folder = made % PHOTOS_PER_TEST_PHOTO == 1 ? test_dir : train_dir;
            st = save_picture(&photo, folder, made++, err);
        }
        free(photo.data);
        if (st == TD_BAD_DATA)
            fprintf(stderr, "Left out %s\n", err->message);
        else if (st != TD_OK)
            return st;
    }
    return made >= 2 ? TD_OK : td_fail(err, TD_BAD_DATA, "two photographs or more are needed");
}

static enum td_status make(int argc, char **argv, struct td_error *err)
{
    if (argc == 5 && strcmp(argv[1], "noisy") == 0)
        return make_noisy(argv[2], argv[3], argv[4], err);
    if (argc == 5 && strcmp(argv[1], "tones") == 0)
        return make_tones(strtol(argv[2], NULL, 10), argv[3], argv[4], err);
    if (argc >= 4 && strcmp(argv[1], "photos") == 0)
        return make_photos(argv[2], argv[3], argv + 4, argc - 4, err);
    return td_fail(err, TD_BAD_USAGE, "run scripts/demo instead");
}

int main(int argc, char **argv)
{
    struct td_error err;
    enum td_status st = make(argc, argv, &err);
    if (st != TD_OK)
        fprintf(stderr, "demo_data: %s\n", err.message);
    return td_exit_status(st);
}
