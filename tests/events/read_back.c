#include "tests/events/read_back.h"

#include <glob.h>
#include <stdlib.h>

#include "base/files.h"
#include "pipeline/codec/image.h"
#include "pipeline/record/reader.h"

static struct buffer events;
static struct samples picture;

struct event_point open_log(int64_t first_step)
{
    struct td_error err;
    struct event_point at = {.stream = STREAM_TRAIN, .step = first_step};
    assert_ok(
        event_log_open("run", (int64_t[]){first_step, first_step, first_step}, &at.log, &err));
    return at;
}

static void forget(void)
{
    Events__Event **list = (void *)events.data;
    for (size_t i = 0; i < events.size / sizeof *list; i++)
        events__event__free_unpacked(list[i], NULL);
    buffer_free(&events);
    free(picture.data);
    picture.data = NULL;
}

static void read_events(const char *path)
{
    struct td_error err;
    struct record_reader *reader;
    assert_ok(record_reader_open(path, &reader, &err));
    enum td_status st;
    for (struct record record; (st = record_reader_next(reader, &record, &err)) == TD_OK;) {
        Events__Event *event = events__event__unpack(NULL, record.size, record.data);
        if (!event)
            cr_assert_fail("%s holds a record that is no event", path);
        buffer_append(&events, &event, sizeof event);
    }
    cr_assert_eq(st, TD_END, "%s", err.message);
    record_reader_close(reader);
}

struct read_back read_back(const char *folder)
{
    forget();
    struct td_error err;
    char pattern[PATH_MAX];
    assert_ok(path_format(pattern, &err, "%s/*tfevents*", folder));
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        read_events(files.gl_pathv[i]);
    struct read_back found = {(void *)events.data, events.size / sizeof(void *), files.gl_pathc};
    globfree(&files);
    return found;
}

struct read_back close_and_read(struct event_point at)
{
    event_log_close(at.log);
    return read_back("run/train");
}

const Events__Value *find_value(struct read_back found, const char *tag)
{
    for (int i = 0; i < found.count; i++) {
        const Events__Summary *summary = found.events[i]->summary;
        if (summary && strcmp(summary->value[0]->tag, tag) == 0)
            return summary->value[0];
    }
    return NULL;
}

struct samples find_image(struct read_back found, const char *tag)
{
    const Events__Value *value = find_value(found, tag);
    cr_assert(value, "no %s", tag);
    struct td_error err;
    ProtobufCBinaryData png = value->image->encoded_image_string;
    free(picture.data);
    assert_ok(image_decode(png.data, png.len, 0, &picture, &err));
    struct shape stated =
        shape_of_image(value->image->height, value->image->width, value->image->colorspace);
    cr_assert(shape_equal(picture.shape, stated));
    return picture;
}

void read_back_leave(void)
{
    forget();
    scratch_leave();
}
