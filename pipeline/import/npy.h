/* NumPy's .npy files, gzipped or not:
 *
 *     "\x93NUMPY" | u8 major | u8 minor | u16 size of the header (u32 from version 2) | header |
 * values
 *
 * The header is a Python dictionary of `descr`, `fortran_order` and `shape`, in any order. The
 * first dimension counts the items. Errors name the file. */
#pragma once

#include "pipeline/import/idx.h"

enum { NPY_MAX_HEADER_BYTES = 10000 };    /* as in NumPy */
enum { NPY_MAX_FORTRAN_BYTES = 1 << 30 }; /* such an array is held in memory */

bool npy_has_magic(const uint8_t *head); /* reads 4 bytes */

struct npy_reader;

/* As idx_open. Booleans become uint8, float16 becomes float32, and uint64 becomes int64. Items of
 * up to 4 planes that are each more than 4 wide are taken to have their channels first, and are
 * turned. */
enum td_status npy_open(const char *path, struct npy_reader **out, struct idx_header *header,
                        struct td_error *err);
/* Accepts NULL. */
void npy_close(struct npy_reader *reader);
/* As idx_next. */
enum td_status npy_next(struct npy_reader *reader, void *item, struct td_error *err);

/* Finds `y_train.npy` beside `x_train.npy`, `test_labels.npy` beside `test_images.npy` and so on.
 */
enum td_status npy_find_targets(const char *inputs, char *targets, struct td_error *err);
