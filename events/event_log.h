/* A run's TensorBoard event files. Calls copy what they need and return; encoding and writing
 * happen on the log's own thread, behind a queue that is bounded in bytes and blocks when full.
 * Nothing here fails the caller: a failed write shows in event_log_error and is tried again, and
 * events that cannot be kept meanwhile are counted in a warning. NaN and infinity are drawn or
 * left out. One thread makes all calls that do not say otherwise. */
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "base/topology.h"

/* The folders train/, validation/ and test/. Each is created by its first event. */
enum event_stream { STREAM_TRAIN, STREAM_VALIDATION, STREAM_TEST, STREAM_COUNT };

struct event_log;

/* `first_steps` says for each stream from which step on TensorBoard must forget older files. */
enum td_status event_log_open(const char *run_dir, const int64_t first_steps[STREAM_COUNT],
                              struct event_log **out, struct td_error *err);
/* Writes what is queued. Accepts NULL. */
void event_log_close(struct event_log *log);

/* Any thread. Asks that all earlier events reach the files, and does not wait. */
void event_log_flush(struct event_log *log);
/* Any thread. Waits until all earlier events are durable. */
enum td_status event_log_sync(struct event_log *log, struct td_error *err);
/* Any thread, never waits for the disk. True while the last write has failed. */
bool event_log_error(struct event_log *log, struct td_error *err);
/* Any thread, never waits for the disk. The size of the event files in train/, those of earlier
 * starts included; 0 until this log has written there. */
uint64_t event_log_train_bytes(struct event_log *log);

/* Where an event goes. */
struct event_point {
    struct event_log *log;
    enum event_stream stream;
    int64_t step;
};

void summary_scalar(struct event_point at, const char *tag, double value);
/* NAME/mean, stddev, max, min and histogram. Both of these count on the caller's thread, which
 * costs little more than a copy would. */
void summary_variable(struct event_point at, const char *name, const float *values, size_t count);
void summary_histogram(struct event_point at, const char *tag, const float *values, size_t count);

/* NAME/image/I for `count` images, with `black` to `white` spread over 8 bits and the rest
 * clipped. If the two are equal, each image is scaled by itself as in TensorFlow. Channels
 * that are not 1, 3 or 4 in number are shown as a grid of grey tiles. */
void summary_images(struct event_point at, const char *name, const float *values, int count,
                    struct shape shape, float black, float white);
/* NAME/audio/I for `count` clips of 1 x frames x channels, with `low` to `high` as full swing. */
void summary_audio(struct event_point at, const char *name, const float *values, int count,
                   struct shape shape, int sample_rate, float low, float high);

struct fit_plot {
    const char *x_label, *y_label;
    const float *point_x, *point_y;
    int point_count;
    const float *curve_x, *curve_y; /* in order of x */
    int curve_count;
};

void summary_plot(struct event_point at, const char *tag, const struct fit_plot *plot);

/* Shown verbatim, whatever Markdown it holds. */
void summary_text(struct event_point at, const char *tag, const char *text);

struct graph_description {
    const struct topology *topology; /* must outlive the log */
    struct shape target;             /* rank 0 for labels */
    int batch_size;
    bool shuffle;
};

void summary_graph(struct event_point at, const struct graph_description *graph);
void summary_trace(struct event_point at, const struct graph_description *graph,
                   const struct step_trace *trace);

struct hparam {
    const char *name;
    const char *text; /* NULL for a number */
    double number;    /* NAN if this job has none */
};

struct hparam_metric {
    enum event_stream stream;
    const char *tag;
};

/* For the HParams dashboard, which then shows the run directory as one row. It takes its columns
 * from any one run, and at first shows five settings and five metrics: so name the same ones for
 * every job, the most telling first. Once per log. The file lies in the run directory itself, and
 * replaces that of an earlier start at the next event_log_sync. */
void summary_hparams(struct event_log *log, const struct hparam *settings, int count,
                     const struct hparam_metric *metrics, int metric_count);
/* Only when the run has finished: TensorBoard keeps the first that it sees. */
void summary_hparams_end(struct event_log *log);
