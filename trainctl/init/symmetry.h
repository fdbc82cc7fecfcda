/* Whether mirroring a picture can change its class. It does for digits, arrows and stripes, and a
 * job that mirrored those would teach its model wrong answers.
 *
 * Each picture gives a few measures that a mirror negates, such as how much brighter its left is
 * than its right. If the classes differ in one of them, the mirror is not safe. */
#pragma once

#include <stdbool.h>

#include "pipeline/codec/samples.h"

enum mirror { MIRROR_HORIZONTAL, MIRROR_VERTICAL, MIRROR_DIAGONAL, MIRROR_COUNT };

enum {
    SYMMETRY_CLASSES = 32, /* later ones are not looked at */
    SYMMETRY_GRID = 4,
    SYMMETRY_MEASURES = SYMMETRY_GRID * SYMMETRY_GRID + 1,
};

/* Zero-initialise it. */
struct symmetry {
    int pictures[SYMMETRY_CLASSES];
    struct {
        double sum[SYMMETRY_CLASSES], squares[SYMMETRY_CLASSES];
    } measures[MIRROR_COUNT][SYMMETRY_MEASURES];
};

void symmetry_add(struct symmetry *symmetry, int label, const struct samples *picture);
/* Whether the classes are alike in all the measures. False too when there are not enough pictures
 * to tell. */
bool symmetry_allows(const struct symmetry *symmetry, enum mirror mirror);
/* The graver case: the mirror takes most pictures of one class to where those of another are. */
bool symmetry_confuses(const struct symmetry *symmetry, enum mirror mirror);
