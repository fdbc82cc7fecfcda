/* The shape of one example. Elements lie in height, width, channel order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct shape {
    int height, width, channels;
    int rank; /* as written: 1 for `784` (1x1x784), 2 for `28x28` (28x28x1), 3; 0 for no shape */
};

static inline struct shape shape_of_image(int height, int width, int channels)
{
    return (struct shape){height, width, channels, 3};
}

static inline struct shape shape_of_vector(int size)
{
    return (struct shape){1, 1, size, 1};
}

static inline size_t shape_size(struct shape shape)
{
    return (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
}

/* The rank is notation, and is not compared. */
static inline bool shape_equal(struct shape a, struct shape b)
{
    return a.height == b.height && a.width == b.width && a.channels == b.channels;
}

/* Whether a tensor has places to crop, flip or shift. */
static inline bool shape_is_spatial(struct shape shape)
{
    return shape.rank > 1 && (shape.height > 1 || shape.width > 1);
}

struct shape_text {
    char text[40];
};

/* As a job file writes it: printf("%s", shape_format(shape).text). */
static inline struct shape_text shape_format(struct shape shape)
{
    struct shape_text out;
    if (shape.rank == 1)
        snprintf(out.text, sizeof out.text, "%d", shape.channels);
    else if (shape.rank == 2)
        snprintf(out.text, sizeof out.text, "%dx%d", shape.height, shape.width);
    else
        snprintf(out.text, sizeof out.text, "%dx%dx%d", shape.height, shape.width, shape.channels);
    return out;
}
