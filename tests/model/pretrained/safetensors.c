#include "model/pretrained/safetensors.h"

#include <unistd.h>

#include "base/buffer.h"
#include "tests/support/scratch.h"

TestSuite(safetensors, .init = scratch_enter, .fini = scratch_leave);

/* Writes the file "m", and returns its size. The header has ' for each ". */
static size_t write_file(const char *header, const void *data, size_t size)
{
    struct buffer file = {0};
    buffer_append(&file, &(uint64_t){strlen(header)}, sizeof(uint64_t));
    for (; *header; header++)
        buffer_append(&file, *header == '\'' ? "\"" : header, 1);
    buffer_append(&file, data, size);
    scratch_write("m", file.data, file.size);
    size = file.size;
    buffer_free(&file);
    return size;
}

static size_t write_every_type(void)
{
    static const uint16_t data[] = {
        0x0000, 0xbfc0,                 /* F32 */
        0x3c00, 0xfbff, 0x0001, 0x0400, /* F16 */
        0x4049, 0x8000,                 /* BF16 */
        0x7c00,                         /* F16 */
        7,      0,      0,      0,      /* I64 */
    };
    return write_file("{'__metadata__': {'format': 'pt'},"
                      "'half': {'dtype': 'F16', 'shape': [2, 2], 'data_offsets': [4, 12]},"
                      "'single': {'dtype': 'F32', 'shape': [], 'data_offsets': [0, 4]},"
                      "'empty': {'dtype': 'F32', 'shape': [0], 'data_offsets': [4, 4]},"
                      "'brain': {'dtype': 'BF16', 'shape': [2], 'data_offsets': [12, 16]},"
                      "'infinite': {'dtype': 'F16', 'shape': [1], 'data_offsets': [16, 18]},"
                      "'counter': {'dtype': 'I64', 'shape': [], 'data_offsets': [18, 26]}}   ",
                      data, sizeof data);
}

Test(safetensors, widens_each_type_of_float_exactly)
{
    struct td_error err;
    struct safetensors *file;
    float values[7];
    const float expected[] = {-1.5f, 1, -65504, 0x1p-24f, 0x1p-14f, 3.140625f, -0.0f};
    write_every_type();
    assert_ok(safetensors_open("m", &file, &err));
    assert_ok(safetensors_read(file, safetensors_find(file, "single"), values, &err));
    assert_ok(safetensors_read(file, safetensors_find(file, "half"), values + 1, &err));
    assert_ok(safetensors_read(file, safetensors_find(file, "brain"), values + 5, &err));
    cr_assert_arr_eq(values, expected, sizeof expected);

    cr_assert_null(safetensors_find(file, "__metadata__"));
    assert_fails(safetensors_read(file, safetensors_find(file, "infinite"), values, &err),
                 TD_BAD_DATA, "m: tensor infinite: it holds NaN or infinity");
    assert_fails(safetensors_read(file, safetensors_find(file, "counter"), values, &err),
                 TD_BAD_DATA, "its type is I64");
    cr_assert_eq(truncate("m", 100), 0);
    assert_fails(safetensors_read(file, safetensors_find(file, "half"), values, &err), TD_BAD_DATA,
                 "cut short");
    safetensors_close(file);
}

Test(safetensors, a_cut_anywhere_is_noticed_on_opening)
{
    struct td_error err;
    struct safetensors *file;
    for (size_t size = write_every_type(); size-- > 0;) {
        cr_assert_eq(truncate("m", (off_t)size), 0);
        assert_fails(safetensors_open("m", &file, &err), TD_BAD_DATA, "m: cut short");
    }
}

#define TENSOR(name, shape, offsets)                                                               \
    "'" name "': {'dtype': 'F32', 'shape': " shape ", 'data_offsets': " offsets "}"

Test(safetensors, refuses_headers_that_do_not_describe_the_data)
{
    static const char *const cases[][2] = {
        {"{" TENSOR("a", "[2]", "[0, 8]") "," TENSOR("b", "[1]", "[4, 8]") "}", "a and b overlap"},
        {"{" TENSOR("a", "[1]", "[4, 8]") "}", "a gap before tensor a"},
        {"{" TENSOR("a", "[1]", "[0, 4]") "}", "too long"},
        {"{" TENSOR("a", "[3]", "[0, 8]") "}", "tensor a: 8 bytes for 3 values"},
        {"{" TENSOR("a", "[2]", "[8, 0]") "}", "impossible data_offsets"},
        {"{" TENSOR("a", "[2]", "[-8, 0]") "}", "impossible data_offsets"},
        {"{" TENSOR("a", "[2]", "[0, 8, 8]") "}", "two data_offsets"},
        {"{" TENSOR("a", "[-1, -2]", "[0, 8]") "}", "impossible size"},
        {"{" TENSOR("a", "[2.0]", "[0, 8]") "}", "impossible size"},
        {"{" TENSOR("a", "[4294967296, 4294967296]", "[0, 0]") "}", "impossible size"},
        {"{" TENSOR("a", "[4611686018427387906]", "[0, 8]") "}", "8 bytes for"},
        {"{" TENSOR("a", "[1152921504606846976]", "[0, 4611686018427387904]") "}", "cut short"},
        {"{" TENSOR("a", "[1,1,1,1,1,1,1,1,2]", "[0, 8]") "}", "up to 8 sizes"},
        {"{" TENSOR("a", "[2]", "[0, 18446744073709551624]") "}", "too big"},
        {"{" TENSOR("a", "[1]", "[0, 4]") "," TENSOR("a", "[1]", "[4, 8]") "}", "duplicate"},
        {"{'a': 7}", "expected a dtype"},
        {"[]", "not a JSON object"},
        {"", "bad header"},
    };
    struct td_error err;
    struct safetensors *file;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file(cases[i][0], (float[2]){0}, sizeof(float[2]));
        assert_fails(safetensors_open("m", &file, &err), TD_BAD_DATA, cases[i][1]);
    }
}

Test(safetensors, says_what_else_a_file_is)
{
    struct td_error err;
    struct safetensors *file;
    scratch_write_text("m", "version https://git-lfs.github.com/spec/v1\n");
    assert_fails(safetensors_open("m", &file, &err), TD_BAD_DATA, "git lfs pull");
    scratch_write_text("m", "<!doctype html>");
    assert_fails(safetensors_open("m", &file, &err), TD_BAD_DATA, "not a safetensors file");
    assert_fails(safetensors_open(".", &file, &err), TD_BAD_DATA, "not a regular file");
}
