/* CSV files, plain or gzipped, with a header or without, and the numbers in their cells. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "pipeline/import/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MOST_ROWS = 1000 }; /* a small gzip stream can hold millions */

static void read_rows(struct table *table)
{
    struct td_error err;
    enum td_status st = TD_OK;
    for (int row = 0; row < MOST_ROWS && (st = table_next(table, &err)) == TD_OK; row++)
        for (int i = 0; i < table_columns(table)->count; i++) {
            float value;
            enum td_status read = table_number(table, i, &value, &err);
            assert(read == TD_OK ? isfinite(value) : read == TD_BAD_DATA);
        }
    assert(st == TD_OK || st == TD_END || st == TD_BAD_DATA);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("table", MFD_CLOEXEC);
    if (fd < 0 || !write_fully(fd, data, size))
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    struct td_error err;
    struct table *table;
    struct table_style style = {size % 2 == 1, (enum decimal_mark)(size / 2 % 3)};
    if (table_open(path, style, NULL, &table, &err) == TD_OK)
        read_rows(table);
    table_close(table);
    close(fd);
    return 0;
}
