/* PBM, PGM and PPM. Netpbm's own library keeps its errors in globals, so threads cannot share it.
 *
 * "P" and a digit; then width, height and, but for PBM, the value of white, all in decimal between
 * white space and comments. P1 to P3 go on in the same way. In P4 to P6, one white-space character
 * is followed by binary rows: bits, bytes, or big-endian pairs of bytes. In PBM, 1 is black. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/decoders.h"

struct pnm {
    const uint8_t *at, *end;
    bool text, bilevel;
    uint32_t white;
};

static enum td_status damaged(const char *cause, struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA, "damaged PNM: %s", cause);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static void skip_comment(struct pnm *pnm)
{
    if (pnm->at < pnm->end && *pnm->at == '#')
        while (pnm->at < pnm->end && *pnm->at != '\n' && *pnm->at != '\r')
            pnm->at++;
}

static void skip_space(struct pnm *pnm)
{
    for (skip_comment(pnm); pnm->at < pnm->end && is_space(*pnm->at); skip_comment(pnm))
        pnm->at++;
}

static enum td_status take_number(struct pnm *pnm, int most_digits, uint32_t *out,
                                  struct td_error *err)
{
    skip_space(pnm);
    int digits = 0;
    for (*out = 0; digits < most_digits && pnm->at < pnm->end && *pnm->at >= '0' && *pnm->at <= '9';
         digits++)
        *out = *out * 10 + (uint32_t)(*pnm->at++ - '0');
    if (pnm->at == pnm->end)
        return digits > 0 ? TD_OK : damaged("the file is cut short", err);
    bool ended = most_digits == 1 || is_space(*pnm->at) || *pnm->at == '#';
    return digits > 0 && ended ? TD_OK : damaged("expected a whole number of up to 9 digits", err);
}

static enum td_status check_end(struct pnm rest, struct td_error *err)
{
    skip_space(&rest);
    if (rest.at == rest.end)
        return TD_OK;
    if (format_of_content(rest.at, (size_t)(rest.end - rest.at)) == FORMAT_PNM)
        return td_fail(err, TD_BAD_DATA,
                       "a PNM file of several pictures; split it with `pamsplit`");
    return damaged("it holds more than its header declares", err);
}

/* Moves to the first byte of binary rows of `size` bytes in all. */
static enum td_status find_rows(struct pnm *pnm, size_t size, struct td_error *err)
{
    skip_comment(pnm);
    size_t left = (size_t)(pnm->end - pnm->at);
    if (left <= size)
        return damaged("the file is cut short", err);
    pnm->at += left >= size + 2 && memcmp(pnm->at, "\r\n", 2) == 0 ? 2 : 1; /* as Windows writes */
    return check_end((struct pnm){.at = pnm->at + size, .end = pnm->end}, err);
}

/* Without `out->data` it only checks. */
static enum td_status read_values(struct pnm *pnm, uint32_t bits, size_t row_bytes,
                                  struct samples *out, struct td_error *err)
{
    size_t length = (size_t)out->shape.width * (size_t)out->shape.channels;
    for (size_t y = 0; y < (size_t)out->shape.height; y++)
        for (size_t i = 0; i < length; i++) {
            uint32_t value;
            if (pnm->text)
                TD_TRY(take_number(pnm, pnm->bilevel ? 1 : 9, &value, err));
            else
                value = packed_value(pnm->at + y * row_bytes, i, bits);
            if (value > pnm->white)
                return td_fail(err, TD_BAD_DATA, "damaged PNM: row %zu holds %u, but white is %u",
                               y, value, pnm->white);
            if (out->data)
                set_stretched(out, y * length + i, pnm->bilevel ? !value : value, pnm->white);
        }
    return pnm->text ? check_end(*pnm, err) : TD_OK;
}

enum td_status decode_pnm(struct encoded_image file, bool pixels, struct samples *out,
                          struct td_error *err)
{
    int kind = file.data[1] - '1';
    struct pnm pnm = {file.data + 2, file.data + file.size, kind < 3, kind % 3 == 0, 1};
    uint32_t width, height;
    TD_TRY(take_number(&pnm, 9, &width, err));
    TD_TRY(take_number(&pnm, 9, &height, err));
    if (!pnm.bilevel)
        TD_TRY(take_number(&pnm, 9, &pnm.white, err));
    if (pnm.white == 0 || pnm.white > UINT16_MAX)
        return damaged("the value of white is not from 1 to 65535", err);
    TD_TRY(image_set_shape(out, height, width, kind % 3 == 2 ? 3 : 1, err));
    out->type = type_for_white(pnm.white);

    uint32_t bits = pnm.bilevel ? 1 : pnm.white > UINT8_MAX ? 16 : 8;
    size_t row_bytes = ((size_t)width * (size_t)out->shape.channels * bits + 7) / 8;
    if (!pnm.text)
        TD_TRY(find_rows(&pnm, height * row_bytes, err));
    else if ((size_t)(pnm.end - pnm.at) < shape_size(out->shape))
        return damaged("the file is cut short", err);
    if (!pixels)
        return TD_OK;
    enum td_status st = image_allocate(out, err);
    if (st == TD_OK && !pnm.text && pnm.white == UINT8_MAX)
        memcpy(out->data, pnm.at, samples_size_bytes(out));
    else
        TD_TRY(read_values(&pnm, bits, row_bytes, out, err));
    return st;
}
