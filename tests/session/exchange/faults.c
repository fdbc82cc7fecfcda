/* Models coming in through init_from and going out as ONNX, when memory runs out or a file is
 * damaged. tests/interop checks what they compute. */
#include "base/files.h"
#include "base/log.h"
#include "config/job.h"
#include "model/export/export.h"
#include "session/derived.h"
#include "session/init_from.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

static struct job *job;
static struct model *model;

static void set_up(void)
{
    struct td_error err;
    scratch_enter();
    log_set_level(LOG_LEVEL_SILENT);
    assert_ok(job_parse("job",
                        "[data]\ntrain = d\n[input]\nshape = 9x9x1\n[target]\nclasses = 2\n"
                        "[layer conv]\ntype = conv2d\nfilters = 2\nkernel = 2\nstride = 3\n"
                        "[layer pool]\ntype = global_avg_pool\nactivation = leaky_relu\n"
                        "[train]\ninit_from = old\n",
                        &job, &err));
    struct model_request request = model_request_for(&job->pipeline, &job->model, false);
    assert_ok(model_create(&request, &model, &err));
    model_initialize(model);
}

static void tear_down(void)
{
    model_destroy(model);
    job_destroy(job);
    scratch_leave();
}

TestSuite(faults, .init = set_up, .fini = tear_down);

Test(faults, an_export_is_whole_or_out_of_memory)
{
    struct td_error err;
    const struct export_request request = {.model = model,
                                           .target = shape_of_vector(2),
                                           .metadata = &(struct export_property){"key", "value"},
                                           .metadata_count = 1};
    struct buffer whole = {0};
    assert_ok(export_onnx(&request, &whole, &err));
    for (long nth = 1;; nth++) {
        struct buffer file = {0};
        fault_arm(FAULT_ALLOCATION, nth);
        enum td_status st = export_onnx(&request, &file, &err);
        bool failed = fault_disarm();
        cr_assert_eq(st, failed ? TD_NO_MEMORY : TD_OK, "allocation %ld", nth);
        cr_assert(failed ||
                  (file.size == whole.size && memcmp(file.data, whole.data, file.size) == 0));
        buffer_free(&file);
        if (!failed)
            break;
    }
    buffer_free(&whole);
}

static const float kernel[] = {1, 2, 3, 4, 5, 6, 7, 8};

static void write_old_checkpoint(void)
{
    static const double bias[] = {0.5, -0.5};
    const struct bundle_tensor tensors[] = {
        {"conv/kernel/.ATTRIBUTES/VARIABLE_VALUE", BUNDLE_FLOAT, .rank = 4, .sizes = {2, 2, 1, 2},
         .size_bytes = sizeof kernel, .data = kernel},
        {"conv/bias", BUNDLE_DOUBLE, .rank = 1, .sizes = {2}, .size_bytes = sizeof bias,
         .data = bias},
    };
    struct td_error err;
    assert_ok(bundle_write("old", tensors, COUNT_OF(tensors), &err));
}

/* Whatever loads must be right. */
static enum td_status load(void)
{
    struct td_error err;
    TD_TRY(init_from_job(model, NULL, &err));
    cr_assert_arr_eq(model_inference_variable(model, 0, "weights")->values, kernel, sizeof kernel);
    cr_assert_eq(model_inference_variable(model, 0, "biases")->values[1], -0.5f);
    return TD_OK;
}

Test(faults, init_from_takes_no_lack_of_memory_for_a_missing_variable)
{
    write_old_checkpoint();
    for (long nth = 1;; nth++) {
        fault_arm(FAULT_ALLOCATION, nth);
        enum td_status st = load();
        bool failed = fault_disarm();
        cr_assert_eq(st, failed ? TD_NO_MEMORY : TD_OK, "allocation %ld", nth);
        if (!failed)
            break;
    }
}

Test(faults, init_from_loads_nothing_wrong_from_a_damaged_checkpoint)
{
    static const char *const paths[] = {"old" BUNDLE_DATA_SUFFIX, "old" BUNDLE_INDEX_SUFFIX};
    struct td_error err;
    write_old_checkpoint();
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct buffer file = {0};
        assert_ok(read_file(paths[i], 1000, &file, &err));
        for (size_t offset = 0; offset < file.size; offset++) {
            scratch_write(paths[i], file.data, offset);
            cr_assert_eq(load(), TD_BAD_DATA, "%s cut at %zu", paths[i], offset);
            file.data[offset] = (char)~file.data[offset];
            scratch_write(paths[i], file.data, file.size);
            enum td_status st = load();
            /* An index has a few bytes that nothing depends on. */
            cr_assert(st == TD_BAD_DATA || (st == TD_OK && i == 1), "%s at %zu", paths[i], offset);
            file.data[offset] = (char)~file.data[offset];
        }
        scratch_write(paths[i], file.data, file.size);
        buffer_free(&file);
    }
    cr_assert_eq(load(), TD_OK);
}
