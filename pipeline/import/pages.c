#include "pipeline/import/pages.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/image.h"

enum { MAX_AXIS = 1 << 20 };

/* The axes along which a description says that the pages run. */
struct axes {
    double pages;
    struct channel_pages channels;
};

/* From the one that varies fastest. */
static void add_axis(struct axes *axes, char letter, long long size)
{
    size = size < 1 || size > MAX_AXIS ? 1 : size;
    if (letter == 'C' && axes->pages <= MAX_AXIS)
        axes->channels = (struct channel_pages){(int)size, (int)axes->pages};
    axes->pages *= (double)size;
}

static long long number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? strtoll(at + strlen(key), NULL, 10) : 1;
}

static void read_imagej(const char *text, struct axes *axes)
{
    add_axis(axes, 'C', number_after(text, "\nchannels="));
    add_axis(axes, 'Z', number_after(text, "\nslices="));
    add_axis(axes, 'T', number_after(text, "\nframes="));
}

static void read_ome(const char *text, const char *order, struct axes *axes)
{
    for (int i = 0; i < 3 && order[i]; i++) {
        char key[16];
        snprintf(key, sizeof key, " Size%c=\"", order[i]);
        add_axis(axes, order[i], number_after(text, key));
    }
}

static void read_tifffile(const char *text, struct axes *axes)
{
    json_t *root = json_loads(text, 0, NULL);
    const char *letters = json_string_value(json_object_get(root, "axes"));
    const json_t *shape = json_object_get(root, "shape");
    for (size_t i = letters ? strcspn(letters, "YX") : 0; i-- > 0;)
        add_axis(axes, letters[i], json_integer_value(json_array_get(shape, i)));
    json_decref(root);
}

/* Other programs copy a description into a file of which it is no longer true. */
static struct channel_pages declared_channels(const char *text, int pages)
{
    static const char ome_order[] = "DimensionOrder=\"XY";
    struct axes axes = {.pages = 1};
    const char *order = strstr(text, ome_order);
    if (strncmp(text, "ImageJ=", 7) == 0)
        read_imagej(text, &axes);
    else if (text[0] == '{')
        read_tifffile(text, &axes);
    else if (order)
        read_ome(text, order + strlen(ome_order), &axes);
    bool holds = axes.channels.count > 1 && axes.pages <= pages && pages % (int)axes.pages == 0;
    return holds ? axes.channels : (struct channel_pages){0};
}

/* Keeps the place of each picture's first channel. */
static void join_channels(struct pages *pages, struct channel_pages channels)
{
    uint64_t *places = (uint64_t *)pages->places.data;
    int kept = 0;
    for (int i = 0; i < pages->count; i++)
        if (i / channels.stride % channels.count == 0)
            places[kept++] = places[i];
    pages->count = kept;
    pages->channels = channels;
}

enum td_status pages_list(struct pages *pages, struct byte_span bytes, bool as_channels,
                          int channels, struct td_error *err)
{
    buffer_clear(&pages->places);
    *pages = (struct pages){.places = pages->places};
    TD_TRY(image_list_pages(bytes.data, bytes.size, &pages->places, err));
    pages->count = (int)(pages->places.size / sizeof(uint64_t));
    struct tiff_tags tags;
    if (format_of_content(bytes.data, bytes.size) != FORMAT_TIFF)
        return TD_OK;
    enum td_status st =
        tiff_read_tags(bytes.data, bytes.size, *(uint64_t *)pages->places.data, &tags, err);
    if (st != TD_OK) /* a bad page is for its decoder to name */
        return st == TD_BAD_DATA ? TD_OK : st;
    pages->nodata = tags.nodata;
    struct channel_pages found = {0};
    if (tags.description && tags.shape.channels == 1)
        found = declared_channels(tags.description, pages->count);
    free(tags.description);
    pages->declared_channels = found.count;
    if (!found.count && tags.shape.channels == 1 && channels == pages->count)
        found = (struct channel_pages){channels, 1};
    if (as_channels && found.count > 1)
        join_channels(pages, found);
    return TD_OK;
}
