/* The readers of files, IDX and CSV, where tests/e2e cannot reach them. */
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "base/system.h"
#include "pipeline/import/file_bytes.h"
#include "pipeline/import/idx.h"
#include "pipeline/import/table.h"
#include "tests/support/scratch.h"

TestSuite(file_bytes, .init = scratch_enter, .fini = scratch_leave);
TestSuite(idx, .init = scratch_enter, .fini = scratch_leave);
TestSuite(table, .init = scratch_enter, .fini = scratch_leave);

static struct td_error err;

/* Three items of two int16: 1 to 6. */
static const uint8_t counting[] = {0, 0, 0x0b, 2, 0, 0, 0, 3, 0, 0, 0, 2,
                                   0, 1, 0,    2, 0, 3, 0, 4, 0, 5, 0, 6};

/* TD_END if all is well. */
static enum td_status read_counting(const void *data, size_t size)
{
    struct idx_reader *reader;
    struct idx_header header;
    scratch_write("file", data, size);
    enum td_status st = idx_open("file", &reader, &header, &err);
    int16_t item[2];
    for (int next = 1; st == TD_OK && (st = idx_next(reader, item, &err)) == TD_OK; next += 2)
        cr_assert(item[0] == next && item[1] == next + 1);
    idx_close(reader);
    return st;
}

Test(idx, cut_at_any_offset)
{
    struct buffer files[2] = {0};
    gzFile packed = gzopen("packed", "wb");
    cr_assert(gzwrite(packed, counting, sizeof counting) > 0 && gzclose(packed) == Z_OK);
    assert_ok(read_file("packed", SIZE_MAX, &files[0], &err));
    buffer_append(&files[1], counting, sizeof counting);
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(read_counting(files[i].data, files[i].size), TD_END);
        for (size_t size = 0; size < files[i].size; size++)
            assert_fails(read_counting(files[i].data, size), TD_BAD_DATA, "file: ");
    }
    assert_fails(read_counting(files[1].data, files[1].size + 1), TD_BAD_DATA, "more than the 3");
    cr_assert_eq(read_counting(files[0].data, files[0].size + 1), TD_END); /* its NUL */
    buffer_append(&files[0], "\0x", 2);
    assert_fails(read_counting(files[0].data, files[0].size), TD_BAD_DATA, "2 bytes follow");
    files[0].size -= 2;
    files[0].data[files[0].size - 6] ^= 1; /* in the checksum */
    assert_fails(read_counting(files[0].data, files[0].size), TD_BAD_DATA, "corrupt");
    buffer_free(&files[0]);
    buffer_free(&files[1]);
}

Test(idx, absurd_sizes_are_refused_by_the_header)
{
    uint8_t header[20] = {0, 0, 8, 4};
    assert_fails(read_counting(header, sizeof header), TD_BAD_DATA, "its items are empty");
    memset(header + 4, 0xff, 16);
    assert_fails(read_counting(header, sizeof header), TD_BAD_DATA, "over the limit of 256 MiB");
}

Test(table, without_wanted_columns_the_header_is_the_first_full_row)
{
    static const char *const texts[] = {"a,b\n1.5,2\n", "Title\n\na;b\n1,5;2\n3,5;4\n",
                                        ",a,b\n0,1.5,2\n1,3,4\n", "Title,,\na,b,\n1.5,2,\n",
                                        "a\tb\n1,5\t2\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct table *table;
        float value;
        scratch_write_text("t.csv", texts[i]);
        assert_ok(table_open("t.csv", (struct table_style){0}, NULL, &table, &err));
        cr_assert_eq(table_columns(table)->count, 2, "%s", texts[i]);
        cr_assert_str_eq(table_columns(table)->names[0], "a");
        assert_ok(table_next(table, &err));
        assert_ok(table_number(table, 0, &value, &err));
        cr_assert_eq(value, 1.5f);
        table_close(table);
    }
}

Test(table, rows_and_line_numbers_hold_across_many_reads)
{
    enum { ROWS = 20000 };
    struct buffer text = {0};
    buffer_printf(&text, "x,note\r\n");
    for (int i = 0; i < ROWS; i++)
        buffer_printf(&text, "%d,\"é\r\n\"\r\n", i);
    buffer_printf(&text, "end\r\n");
    scratch_write("t.csv", text.data, text.size);
    buffer_free(&text);

    struct table *table;
    float value;
    assert_ok(table_open("t.csv", (struct table_style){0},
                         &(struct columns){(const char *[]){"x"}, 1}, &table, &err));
    int rows = 0;
    while (table_next(table, &err) == TD_OK && table_number(table, 0, &value, &err) == TD_OK &&
           value == (float)rows)
        rows++;
    cr_assert_eq(rows, ROWS);
    cr_assert_str_eq(err.message, "t.csv: line 40002, column x: \"end\" is not a number");
    table_close(table);
}

Test(table, a_row_past_the_limit_is_refused)
{
    struct buffer text = {0};
    buffer_printf(&text, "x\n%0*d\n", MAX_ROW_BYTES + 1, 1);
    scratch_write("t.csv", text.data, text.size);
    buffer_free(&text);
    struct csv_rows *rows;
    struct csv_row row;
    assert_ok(csv_rows_open("t.csv", ',', &rows, &err));
    assert_ok(csv_rows_next(rows, &row, &err));
    assert_fails(csv_rows_next(rows, &row, &err), TD_BAD_DATA, "line 2: a row of over 16 MiB");
    csv_rows_close(rows);
}

static void *cut_while_open(void *listing)
{
    struct file_bytes bytes;
    assert_ok(file_bytes_open(((struct listing *)listing)->files, true, &bytes, &err));
    cr_assert(truncate("a.png", 0) == 0);
    cr_assert_eq(*(const volatile uint8_t *)bytes.span.data, 0);
    assert_fails(file_bytes_close(&bytes, TD_OK, &err), TD_BAD_DATA, "changed while being read");
    return NULL;
}

Test(file_bytes, a_mapped_file_that_is_cut_is_bad_on_a_thread_that_blocks_signals)
{
    struct listing listing;
    struct thread thread = {0};
    scratch_write_text("a.png", "pixels");
    assert_ok(listing_open("a.png", &listing, &err));
    assert_ok(thread_start(&thread, "reader", cut_while_open, &listing, &err));
    thread_join(&thread);
    listing_close(&listing);
}

Test(file_bytes, a_copied_file_that_has_grown_or_shrunk_since_it_was_listed_is_bad)
{
    static const char *const texts[] = {"", "pixel", "pixels and more"};
    struct listing listing;
    scratch_write_text("a.png", "pixels");
    assert_ok(listing_open("a.png", &listing, &err));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct file_bytes bytes;
        scratch_write_text("a.png", texts[i]);
        assert_ok(file_bytes_open(listing.files, false, &bytes, &err));
        assert_fails(file_bytes_close(&bytes, TD_OK, &err), TD_BAD_DATA, "changed while");
    }
    listing_close(&listing);
}
