/* The body becomes a file in memory, and takes the same way as one of predict's. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/files.h"
#include "base/scoped.h"
#include "daemon/control/protocol.h"
#include "trainctl/predict/destinations.h"
#include "trainctl/predict/item_reader.h"
#include "trainctl/predict/media_writer.h"
#include "trainctl/predict/results.h"
#include "trainctl/serve/routes.h"

#define SHOWN_NAME "request"

enum { MAX_EXAMPLES = 10000, MAX_DECODED_VALUES = 200 * 1000 * 1000 };

struct unnamed_file {
    int fd;
    char path[32];
};

struct file_query {
    const struct query *query;
    struct unnamed_file body, result;
    struct input input;
    struct inputs inputs; /* that one */
    struct item_reader *reader;
    struct page_stack stack;
    json_t *predictions;
    size_t examples, values; /* so far */
};

static enum td_status unnamed_file_open(struct unnamed_file *file, struct td_error *err)
{
    file->fd = memfd_create(SHOWN_NAME, MFD_CLOEXEC);
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->fd);
    return file->fd < 0 ? td_fail_errno(err, TD_IO, "making a file in memory") : TD_OK;
}

static enum td_status identify(const struct query *query, enum source_kind *kind,
                               struct td_error *err)
{
    const struct web_request *request = query->request;
    if (request->size == 0)
        return td_fail(err, TD_BAD_DATA, "the body is empty; send a file's bytes");
    enum file_format format = format_of_content(request->body, request->size);
    *kind = format_is_sound(format) ? SOURCE_SOUNDS : SOURCE_IMAGES;
    if (format != FORMAT_UNKNOWN)
        return TD_OK;
    if (strncmp(request->body, "--", 2) == 0 && strcasestr(request->body, "form-data"))
        return td_fail(err, TD_BAD_DATA,
                       "the body is a form; send the file alone, as curl --data-binary @FILE does");
    *kind = SOURCE_CSV;
    /* A compressed table could be of any size. */
    if (query->model->trained->options.input.shape.height == 1 &&
        strncmp(request->body, "\x1f\x8b", 2) != 0)
        return TD_OK;
    return format_refuse(request->body, request->size,
                         "a " PICTURE_FORMATS " picture, a sound or a plain table", err);
}

static enum td_status store_body(struct file_query *work, struct td_error *err)
{
    const struct web_request *request = work->query->request;
    struct input *input = &work->input;
    TD_TRY(identify(work->query, &input->kind, err));
    TD_TRY(unnamed_file_open(&work->body, err));
    struct stat info;
    if (!write_fully(work->body.fd, request->body, request->size) ||
        fstat(work->body.fd, &info) != 0)
        return td_fail_errno(err, TD_IO, "keeping the body");
    input->path = input->name = work->body.path;
    input->file = (struct listed_file){input->path, input->name, request->size,
                                       .modified_ns = info.st_mtim.tv_sec * INT64_C(1000000000) +
                                                      info.st_mtim.tv_nsec};
    input->output = destination_extension(work->query->model->trained, input);
    work->stack.direct = work->result.path;
    return input->output ? unnamed_file_open(&work->result, err) : TD_OK;
}

/* By the headers, as a small file can hold a huge picture. */
static enum td_status check_limits(struct file_query *work, const struct item *item,
                                   struct td_error *err)
{
    size_t values = item_count_values(&item->found);
    if (++work->examples > MAX_EXAMPLES || item->found.pages > MAX_EXAMPLES)
        return reply_fail(work->query->reply, HTTP_TOO_LARGE, err,
                          "the file has more than the limit of %d rows or pages", MAX_EXAMPLES);
    if (work->values + values > MAX_DECODED_VALUES)
        return reply_fail(work->query->reply, HTTP_TOO_LARGE, err,
                          "decoded, the file has more than the limit of %d values",
                          MAX_DECODED_VALUES);
    return TD_OK;
}

static enum td_status outcome(const struct item *item, struct td_error *err)
{
    if (item->status != TD_OK)
        *err = item->error;
    return item->status;
}

static enum td_status answer_item(struct file_query *work, struct item *item, struct td_error *err)
{
    struct served_model *model = work->query->model;
    TD_TRY(outcome(item, err));
    TD_TRY(check_limits(work, item, err));
    item_load(item, model->trained);
    TD_TRY(outcome(item, err));
    work->values += shape_size(item->decoded);
    if (work->input.output && !(item->output = strdup(work->input.output)))
        return td_no_memory(err);

    pthread_mutex_lock(&model->running);
    enum td_status st = inference_run(model->inference, item, 1, NULL, err);
    pthread_mutex_unlock(&model->running);
    TD_TRY(st);
    TD_TRY(outcome(item, err));
    if (!item->output) {
        json_t *json = json_with(results_item_to_json(&model->answering, item), "file",
                                 json_string(SHOWN_NAME));
        return json_array_append_new(work->predictions, json) == 0 ? TD_OK : td_no_memory(err);
    }
    media_write_into(&work->stack, item, &model->trained->options);
    return outcome(item, err);
}

static enum td_status reply_with_media(struct file_query *work, struct td_error *err)
{
    struct reply *reply = work->query->reply;
    enum file_format format = format_of_name(work->input.output);
    reply->type = format == FORMAT_PNG    ? "image/png"
                  : format == FORMAT_TIFF ? "image/tiff"
                                          : "audio/wav";
    page_stack_close(&work->stack);
    return read_file(work->result.path, INT_MAX, &reply->body, err);
}

static enum td_status reply_with_report(struct file_query *work, struct td_error *err)
{
    struct reply *reply = work->query->reply;
    json_auto_t *report = json_object();
    TD_TRY(chosen_model_report(&work->query->model->chosen, report, err));
    if (json_object_update_new(report, json_pack("{sO s[] si}", "predictions", work->predictions,
                                                 "errors", "skipped_existing", 0)) != 0)
        return td_no_memory(err);
    reply->type = "application/json";
    json_append_line(report, &reply->body);
    return buffer_status(&reply->body, err);
}

static enum td_status answer(struct file_query *work, struct td_error *err)
{
    const struct served_model *model = work->query->model;
    TD_TRY(store_body(work, err));
    work->inputs = (struct inputs){.files = &work->input, .count = 1};
    work->reader = item_reader_create(&work->inputs, model->trained);
    work->predictions = json_array();
    if (!work->reader || !work->predictions)
        return td_no_memory(err);
    enum td_status st = TD_OK;
    for (struct item item = {0}; st == TD_OK && item_reader_next(work->reader, &item);) {
        st = answer_item(work, &item, err);
        item_clear(&item);
    }
    TD_TRY(st);
    return work->input.output ? reply_with_media(work, err) : reply_with_report(work, err);
}

static void hide_path(const char *path, struct td_error *err)
{
    struct td_error was = *err;
    const char *at = *path ? strstr(was.message, path) : NULL;
    if (at)
        td_error_set(err, "%.*s" SHOWN_NAME "%s", (int)(at - was.message), was.message,
                     at + strlen(path));
}

enum td_status answer_file(const struct query *query, struct td_error *err)
{
    struct file_query work = {.query = query, .body.fd = -1, .result.fd = -1};
    enum td_status st = answer(&work, err);
    if (st != TD_OK)
        hide_path(work.body.path, err);
    json_decref(work.predictions);
    page_stack_close(&work.stack);
    item_reader_destroy(work.reader);
    close_descriptor(&work.result.fd);
    close_descriptor(&work.body.fd);
    return st;
}
