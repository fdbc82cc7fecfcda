/* A source of small record files, a job that reads it, and what a pipeline draws from them.
 *
 * A numbered example is a 2x2 picture that spells its number, labelled with the last digit. The
 * job leaves values as they are stored, and every example drawn is checked to be whole. */
#pragma once

#include "base/buffer.h"
#include "pipeline/pipeline.h"
#include "pipeline/record/example.h"
#include "pipeline/record/reader.h"
#include "tests/support/scratch.h"

enum { MOST_FILES = 64, MOST_DRAWN = 8192, NUMBERED_RECORD_BYTES = 49 };

struct rig {
    struct pipeline_options options;
    struct source source;
    struct source_file files[MOST_FILES];
    char paths[MOST_FILES][32];
    struct pipeline_request request;
    bool encoded; /* numbered examples are written as PNG, which takes the slow way */

    struct pipeline *pipeline;
    struct batch batch;
    struct buffer records; /* what the next file will hold */
    struct buffer state;
};

/* Each test has a process to itself. */
extern struct rig rig;
extern struct td_error err;

void rig_enter(void);
void rig_leave(void);
#define RIG_SUITE(name) TestSuite(name, .init = rig_enter, .fini = rig_leave)

/* These add a record to `rig.records`. */
void add_numbered(int first, int count);
#define add_example(...)                                                                           \
    example_append_record(&rig.records, (struct feature_value[]){__VA_ARGS__},                     \
                          COUNT_OF(((struct feature_value[]){__VA_ARGS__})))
#define VALUES(key, kind, type, ...)                                                               \
    {                                                                                              \
        key, kind, (type[]){__VA_ARGS__}, COUNT_OF(((type[]){__VA_ARGS__}))                        \
    }
#define FLOATS(key, ...) VALUES(key, FEATURE_FLOAT, float, __VA_ARGS__)
#define INT64S(key, ...) VALUES(key, FEATURE_INT64, int64_t, __VA_ARGS__)
#define BYTES(key, data, size)                                                                     \
    {                                                                                              \
        key, FEATURE_BYTES, data, size                                                             \
    }
#define RAW(key, type, ...) BYTES(key, ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))
#define TEXT(key, text) BYTES(key, text, sizeof(text) - 1)

void compress_buffer(struct buffer *bytes, enum record_compression compression);
/* Writes the file, leaving what the source knows of it alone. */
void overwrite(const char *path, const void *data, size_t size);
/* Empties `rig.records` into a file, which joins the source or replaces its namesake. */
void write_file(const char *path, enum record_compression compression);
/* Files "00", "01" and on, with the numbers from 0 in order. */
void write_numbered(int files, int records_each, enum record_compression compression);
/* Flips a bit, as a disk might: the fingerprint stays. */
void damage(const char *path, size_t offset);

/* Replaces the pipeline with one that starts at the beginning, or at `rig.state`. */
void start(void);
void save(void);
void resume(void);
/* Sets `rig.batch`. */
enum td_status next(void);

/* Zero-initialise it. */
struct drawn {
    int numbers[MOST_DRAWN];
    int count, batches;
};

/* Adds up to `batches` batches of numbered examples, and returns what the last call gave. */
enum td_status draw(struct drawn *drawn, int batches);
enum td_status draw_rest(struct drawn *drawn);
/* From the beginning to the clean end. */
struct drawn draw_all(void);
/* Starts, and returns what ends the input. The pipeline may fail to start. */
enum td_status outcome(void);

int times_drawn(const struct drawn *drawn, int number);
bool same_order(const struct drawn *a, const struct drawn *b);

/* Collects the log until captured_log, whose text lasts until the test ends. */
void capture_log(void);
const char *captured_log(void);
int occurrences(const char *text, const char *words);
