#include "trainctl/init/mask_census.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/image.h"

enum { NEAR = 8 }; /* to either end, for JPEG's noise */

/* Of one value in one mask. */
struct area {
    double pixels, row_runs, column_runs;
    double places[2]; /* the sums of its pixels' rows and columns */
};

static uint64_t colour_of_index(const struct palette *palette, uint8_t index)
{
    const uint8_t *parts = palette->colours[index];
    return mask_colour(parts[0], parts[1], parts[2]);
}

/* Its place among the values, or -1 if there is no room. */
static int note_value(struct mask_census *census, uint64_t value)
{
    int place = census->hints[(uint8_t)value];
    if (census->values[place].value != value)
        for (place = 0; place < census->count && census->values[place].value != value;)
            place++;
    census->too_many = place == (int)COUNT_OF(census->values);
    if (census->too_many)
        return -1;
    if (place == census->count)
        census->values[census->count++].value = value;
    census->hints[(uint8_t)value] = (uint8_t)place;
    return place;
}

static void add_run(struct mask_census *census, uint64_t value, double length)
{
    int red = (int)(value >> 32);
    census->coloured |= value != mask_grey((uint64_t)red);
    census->highest = red > census->highest ? red : census->highest;
    census->pixels += length;
    census->runs++;
    census->dark += red < NEAR ? length : 0;
    census->bright +=
        (red <= UINT8_MAX && red > UINT8_MAX - NEAR) || red > UINT16_MAX - NEAR ? length : 0;
    if (red != 0 && red != UINT8_MAX && red != UINT16_MAX) {
        census->between += length;
        census->between_runs++;
    }
}

/* Alpha is no part of it, and the colours of a JPEG are only noise. */
static uint64_t value_at(struct mask_census *census, const struct samples *mask, size_t pixel)
{
    size_t channels = (size_t)mask->shape.channels;
    uint64_t value = 0;
    for (size_t k = 0; k < 3; k++) {
        double part = sample_get(mask, pixel * channels + (channels < 3 || census->lossy ? 0 : k));
        census->impossible |= !(part >= 0 && part <= UINT16_MAX && part == floor(part));
        value = value << 16 | (census->impossible ? 0 : (uint64_t)part);
    }
    return value;
}

static bool is_transparent(const struct samples *mask, size_t pixel)
{
    size_t channels = (size_t)mask->shape.channels;
    return channels % 2 == 0 && sample_get(mask, pixel * channels + channels - 1) == 0;
}

/* How many of `count` pixels, from the first on, are equal to it. */
static size_t run_length(const uint8_t *pixels, size_t count, size_t pixel_bytes)
{
    size_t at = pixel_bytes;
    while (at < count * pixel_bytes && pixels[at] == pixels[at - pixel_bytes])
        at++;
    return at / pixel_bytes;
}

static size_t count_changes(const uint8_t *pixels, const uint8_t *above, size_t count,
                            size_t pixel_bytes)
{
    size_t changes = 0, size = count * pixel_bytes;
    if (memcmp(pixels, above, size) != 0)
        for (size_t at = 0; at < size; at += pixel_bytes)
            changes += memcmp(pixels + at, above + at, pixel_bytes) != 0;
    return changes;
}

static void add_areas(struct mask_census *census, const struct area *areas, struct shape shape)
{
    double side = sqrt((double)shape.height * shape.width), present = 0, highest = 0;
    for (int i = 0; i < census->count; i++) {
        struct mask_value *value = &census->values[i];
        if (areas[i].pixels == 0)
            continue;
        double runs = fmax(areas[i].row_runs, areas[i].column_runs);
        double width = areas[i].pixels / runs / side;
        value->runs += runs;
        value->pixels += areas[i].pixels;
        value->masks++;
        value->log_widths += log(width);
        value->log_width_squares += log(width) * log(width);
        value->in_first_half[0] += 2 * areas[i].places[0] < areas[i].pixels * (shape.height - 1);
        value->in_first_half[1] += 2 * areas[i].places[1] < areas[i].pixels * (shape.width - 1);
        present++;
        highest = fmax(highest, (double)(value->value >> 32));
    }
    census->masks++;
    census->blank_masks += present < 2;
    census->gaps |= highest >= present;
}

/* With a `palette`, the mask holds indices, and their colours count. */
static void add_mask(struct mask_census *census, const struct samples *mask,
                     const struct palette *palette, bool training, uint64_t ignored)
{
    size_t width = (size_t)mask->shape.width, pixels = (size_t)mask->shape.height * width;
    size_t bytes = (size_t)mask->shape.channels * sample_type_info(mask->type).size_bytes;
    struct area areas[COUNT_OF(census->values)] = {0};
    census->impossible |= mask->shape.channels > 4;
    for (size_t i = 0, length; i < pixels && !census->impossible; i += length) {
        size_t row = i / width, column = i % width;
        const uint8_t *run = (const uint8_t *)mask->data + i * bytes;
        length = run_length(run, width - column, bytes);
        uint64_t value = palette ? colour_of_index(palette, *run) : value_at(census, mask, i);
        if (value == ignored) {
            census->ignored += (double)length;
            continue;
        }
        add_run(census, value, (double)length);
        int place = census->too_many ? -1 : note_value(census, value);
        if (place < 0)
            continue;
        census->values[place].transparent |= is_transparent(mask, i);
        areas[place].pixels += (double)length;
        areas[place].places[0] += (double)(length * row);
        areas[place].places[1] += (double)length * ((double)column + (double)(length - 1) / 2);
        areas[place].row_runs++;
        areas[place].column_runs +=
            (double)(row == 0 ? length : count_changes(run, run - width * bytes, length, bytes));
    }
    if (training)
        add_areas(census, areas, mask->shape);
}

static void compare_palette(struct mask_readings *readings, const struct samples *mask,
                            const struct palette *palette)
{
    bool used[COUNT_OF(readings->indices)] = {0};
    for (size_t i = 0, size = shape_size(mask->shape); i < size; i++)
        used[((const uint8_t *)mask->data)[i]] = true;
    for (size_t i = 0; i < COUNT_OF(used); i++) {
        if (!used[i])
            continue;
        uint64_t colour = colour_of_index(palette, (uint8_t)i);
        readings->palettes_differ |=
            readings->indices[i].met && readings->indices[i].colour != colour;
        readings->indices[i].met = true;
        readings->indices[i].colour = colour;
    }
}

static void name_new_values(struct mask_census *census, const char *path, struct arena *arena)
{
    for (int i = census->count - 1; i >= 0 && !census->values[i].first_file; i--)
        census->values[i].first_file = arena_strdup(arena, path);
}

enum td_status mask_readings_add(struct mask_readings *readings, const struct content *content,
                                 bool training, uint64_t ignored, struct arena *arena,
                                 struct td_error *err)
{
    const struct part *part = &content->part;
    struct byte_span bytes = part->bytes;
    struct samples mask = {0};
    struct palette palette = {0};
    bool encoded = part->form == PART_PICTURE && part->channels.count <= 1;
    if (encoded)
        TD_TRY(image_decode_indexed(bytes.data, bytes.size, part->feature ? 0 : part->place, &mask,
                                    &palette, err));
    else
        TD_TRY(content_decode(content, &mask, &(int){0}, err));

    if (!readings->some_with_palette)
        readings->by_colour = readings->by_index;
    readings->some_with_palette |= palette.count > 0;
    readings->some_without |= palette.count == 0;
    if (!readings->first_jpeg && encoded &&
        format_of_content(bytes.data, bytes.size) == FORMAT_JPEG)
        readings->first_jpeg = arena_strdup(arena, part->file->path);
    readings->by_index.lossy = readings->by_colour.lossy = readings->first_jpeg != NULL;
    add_mask(&readings->by_index, &mask, NULL, training, ignored);
    if (readings->some_with_palette)
        add_mask(&readings->by_colour, &mask, palette.count ? &palette : NULL, training, ignored);
    if (palette.count)
        compare_palette(readings, &mask, &palette);
    name_new_values(&readings->by_index, part->file->path, arena);
    name_new_values(&readings->by_colour, part->file->path, arena);
    free(mask.data);
    return arena->failed ? td_no_memory(err) : TD_OK;
}

/* Programs that make files small give each its own palette, of just the colours in it, and leave
 * others as they were. */
const struct mask_census *mask_readings_choose(const struct mask_readings *readings)
{
    const struct mask_census *by_index = &readings->by_index, *by_colour = &readings->by_colour;
    if (!readings->some_with_palette || by_colour->too_many)
        return by_index;
    bool unites = readings->some_without && by_colour->count < by_index->count;
    bool meets_ignored = by_colour->ignored > 0 && by_index->ignored == 0;
    return readings->palettes_differ || unites || meets_ignored ? by_colour : by_index;
}
