/* Trains a job's network on made-up batches and shows where the time goes.
 *
 *     profile [--json] [--threads N] [--seconds S] [--infer] JOB [SECTION.KEY=VALUE]...
 *     profile [--json] (--tasks[=CORES] | --size) JOB [SECTION.KEY=VALUE]...
 *     profile [--json] [--threads N] [--kernels SET] --peak
 */
#include <getopt.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/random.h"
#include "base/system.h"
#include "config/job.h"
#include "model/engine.h"
#include "session/backbones.h"

struct arguments {
    bool json, peak, infer;
    bool only_tasks, only_size; /* time the tasks instead of the layers; run nothing */
    int threads, cores;
    double seconds;
    const char *kernels;
};

enum { CENSUS_STEPS = 3 }; /* at least, and for so long: */
static const double CENSUS_SECONDS = 0.4;

struct timed_task {
    int index;                   /* in its loop */
    double seconds, end_seconds; /* its least time in any step, and when it last ended */
};

struct census {
    struct pool_census base;
    struct buffer tasks; /* of struct timed_task */
    size_t next;
};

struct bench {
    struct arena arena;
    struct job *job;
    struct derived derived;
    struct model_options options;
    struct engine *engine;
    struct model *model;
    struct network *network;
    struct batch batch;
    int64_t step;
    struct census census;
};

struct peak_call {
    const struct kernels *kernels;
    _Atomic int64_t multiply_adds;
};

static void peak_task(void *context, int task, int worker)
{
    (void)task, (void)worker;
    struct peak_call *call = context;
    call->multiply_adds += call->kernels->product->exercise(100000);
}

/* The best of several short runs. */
static double peak_gflops(const struct engine *engine)
{
    double best = 0;
    for (int run = 0; run < 12; run++) {
        struct peak_call call = {engine->kernels, 0};
        double start = monotonic_seconds();
        pool_run(engine->pool, 16 * pool_threads(engine->pool), peak_task, &call);
        best = fmax(best, 2e-9 * (double)call.multiply_adds / (monotonic_seconds() - start));
    }
    return best;
}

static const float *made_up(struct arena *arena, size_t count, uint64_t key)
{
    float *values = arena_alloc(arena, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = random_uniform(key, i) - 0.5f;
    return values;
}

static enum td_status make_batch(struct bench *b, struct td_error *err)
{
    const struct pipeline_options *data = &b->job->pipeline;
    int size = data->batch_size, classes = data->classes;
    b->batch = (struct batch){
        .size = size,
        .global_size = size,
        .input_shape = data->input.shape,
        .target_shape = target_output_shape(data),
    };
    b->batch.inputs = made_up(&b->arena, size * shape_size(b->batch.input_shape), 1);
    if (target_of(data)->exclusive) {
        size_t count = size * batch_labels_per_example(&b->batch);
        int32_t *labels = arena_alloc(&b->arena, count, sizeof *labels);
        for (size_t i = 0; labels && i < count; i++)
            labels[i] = (int32_t)random_below(2, i, classes);
        b->batch.labels = labels;
    } else {
        b->batch.targets = made_up(&b->arena, size * shape_size(b->batch.target_shape), 2);
    }
    return b->arena.failed ? td_no_memory(err) : TD_OK;
}

/* The rate is too small to fit the one batch, whose gradients would then vanish. */
static void run_step(struct bench *b, bool infer, struct step_trace *trace)
{
    struct step_request request = {
        .batch = &b->batch, .step = b->step++, .learning_rate = 1e-7, .trace = trace};
    if (infer)
        network_infer(b->network, b->batch.inputs, b->batch.size);
    else
        network_train(b->network, &request);
}

static double steps_per_second(struct bench *b, const struct arguments *arguments)
{
    run_step(b, arguments->infer, NULL);
    double start = monotonic_seconds(), elapsed;
    int steps = 0;
    do {
        run_step(b, arguments->infer, NULL);
        steps++;
        elapsed = monotonic_seconds() - start;
    } while (elapsed < arguments->seconds / 2);
    return steps / elapsed;
}

static double layer_flops(const struct bench *b, int index, bool infer)
{
    const struct topology *topology = model_topology(b->model);
    const struct topology_layer *layer = &topology->layers[index];
    bool sends = layer->from[0] != TOPOLOGY_INPUT && topology->layers[layer->from[0]].has_gradient;
    int passes = infer ? 1 : 1 + layer->variables[0].trained + sends;
    return 2 * model_multiply_adds(b->model, index) * b->batch.size * passes;
}

static int smaller_first(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static json_t *median(double *values, int count)
{
    qsort(values, count, sizeof *values, smaller_first);
    return json_real(values[count / 2]);
}

/* Medians, which a step that was interrupted does not move. The loss is the last entry. */
static json_t *time_layers(struct bench *b, int steps)
{
    static const char *const keys[] = {"forward_ms", "backward_ms", "update_ms"};
    const struct topology *topology = model_topology(b->model);
    size_t count = topology->layer_count, series = (count + 1) * COUNT_OF(keys);
    struct step_trace trace = {.layers = arena_alloc(&b->arena, count + 1, sizeof *trace.layers)};
    double *times = arena_alloc(&b->arena, series * steps, sizeof *times); /* [series, steps] */
    if (b->arena.failed)
        return NULL;
    for (int step = 0; step < steps; step++) {
        run_step(b, false, &trace);
        trace.layers[count].forward = trace.loss;
        for (size_t i = 0; i < series; i++) {
            const struct layer_trace *layer = &trace.layers[i / COUNT_OF(keys)];
            const struct span spans[] = {layer->forward, layer->backward, layer->update};
            struct span span = spans[i % COUNT_OF(keys)];
            times[i * steps + step] = 1e3 * (span.end_seconds - span.start_seconds);
        }
    }
    json_t *layers = json_array();
    for (int i = 0; i <= (int)count; i++) {
        bool loss = i == (int)count;
        json_t *layer = json_pack("{sssf}", "name", loss ? "(loss)" : topology->layers[i].name,
                                  "flops", loss ? 0.0 : layer_flops(b, i, false));
        for (size_t key = 0; key < COUNT_OF(keys); key++, times += steps)
            json_object_set_new(layer, keys[key], median(times, steps));
        json_array_append_new(layers, layer);
    }
    return layers;
}

/* Every step has the same tasks. An interruption would pass for a long one, so the least counts. */
static void note_task(struct pool_census *base, int index, double seconds)
{
    struct census *census = (struct census *)base;
    struct timed_task task = {index, seconds, monotonic_seconds()};
    if (census->next * sizeof task >= census->tasks.size) {
        buffer_append(&census->tasks, &task, sizeof task);
    } else {
        struct timed_task *known = (struct timed_task *)census->tasks.data + census->next;
        task.seconds = fmin(seconds, known->seconds);
        *known = task;
    }
    census->next++;
}

static json_t *place_of(const struct bench *b, const struct step_trace *trace, double time)
{
    static const char *const phases[] = {"forward", "backward", "update"};
    const struct topology *topology = model_topology(b->model);
    for (int i = 0; i < topology->layer_count; i++) {
        const struct layer_trace *layer = &trace->layers[i];
        const struct span spans[] = {layer->forward, layer->backward, layer->update};
        for (size_t phase = 0; phase < COUNT_OF(spans); phase++)
            if (spans[phase].start_seconds <= time && time <= spans[phase].end_seconds)
                return json_sprintf("%s %s", topology->layers[i].name, phases[phase]);
    }
    return json_string("");
}

static json_t *count_tasks(struct bench *b, bool infer)
{
    struct census *census = &b->census;
    int cores = census->base.width;
    struct step_trace trace = {
        .layers =
            arena_alloc(&b->arena, model_topology(b->model)->layer_count, sizeof *trace.layers)};
    if (!trace.layers)
        return NULL;
    buffer_clear(&census->tasks); /* of loading the variables */
    double until = monotonic_seconds() + CENSUS_SECONDS;
    for (int step = 0; step < CENSUS_STEPS || monotonic_seconds() < until; step++) {
        census->next = 0;
        run_step(b, infer, &trace);
    }

    const struct timed_task *tasks = (const struct timed_task *)census->tasks.data;
    size_t count = census->tasks.size / sizeof *tasks;
    double all = 0, longest_of_all = 0, all_wide = 0;
    json_t *loops = json_array();
    for (size_t first = 0, end = 0; first < count; first = end) {
        double total = 0, longest = 0;
        do {
            total += tasks[end].seconds;
            longest = fmax(longest, tasks[end].seconds);
        } while (++end < count && tasks[end].index > 0);
        double size = (double)(end - first);
        double wide = fmax(longest, total / size * ceil(size / cores));
        json_array_append_new(
            loops, json_pack("{sosfsfsf}", "place", place_of(b, &trace, tasks[first].end_seconds),
                             "tasks", size, "total_us", 1e6 * total, "wide_us", 1e6 * wide));
        all += total;
        all_wide += wide;
        longest_of_all = fmax(longest_of_all, longest);
    }
    return json_pack("{sIsIsfsfsisfso}", "loops", (json_int_t)json_array_size(loops), "tasks",
                     (json_int_t)count, "mean_us", 1e6 * all / (double)count, "longest_us",
                     1e6 * longest_of_all, "cores", cores, "cores_filled", all / all_wide,
                     "each_loop", loops);
}

static enum td_status profile(struct bench *b, const struct arguments *arguments, json_t *report,
                              struct td_error *err)
{
    TD_TRY(make_batch(b, err));
    TD_TRY(backbones_settle(b->job, NULL, &b->derived, err));
    b->options = b->job->model;
    b->options.architectures = b->derived.architectures;
    struct model_request model = model_request_for(&b->job->pipeline, &b->options, true);
    TD_TRY(model_create(&model, &b->model, err));
    model_initialize(b->model);
    struct network_request network = {.model = b->model,
                                      .engine = b->engine,
                                      .input = model.input,
                                      .max_batch = b->batch.size,
                                      .training = !arguments->infer,
                                      .precision = b->options.precision};
    double bytes, flops = 0;
    b->census.base = (struct pool_census){arguments->cores, note_task};
    pool_take_census(b->engine->pool, arguments->only_tasks ? &b->census.base : NULL);
    TD_TRY(network_memory_bytes(&network, &bytes, err));
    TD_TRY(network_create(&network, &b->network, err));
    network_load_variables(b->network);

    for (int i = 0; i < model_topology(b->model)->layer_count; i++)
        flops += layer_flops(b, i, arguments->infer);
    json_object_set_new(report, "flops_per_step", json_real(flops));
    json_object_set_new(report, "network_bytes", json_real(bytes));
    if (arguments->only_size)
        return TD_OK;
    if (arguments->only_tasks) {
        json_object_set_new(report, "tasks", count_tasks(b, arguments->infer));
        return TD_OK;
    }
    double rate = steps_per_second(b, arguments);
    json_object_set_new(report, "steps_per_second", json_real(rate));
    if (!arguments->infer)
        json_object_set_new(report, "layers",
                            time_layers(b, (int)(rate * arguments->seconds / 2) + 1));
    return TD_OK;
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_tasks(const json_t *tasks)
{
    const json_t *loops = json_object_get(tasks, "each_loop");
    printf("%-48s %6s %11s %11s\n", "loop of", "tasks", "us on one", "us on all");
    for (size_t i = 0; i < json_array_size(loops); i++) {
        const json_t *loop = json_array_get(loops, i);
        printf("%-48s %6.0f %11.1f %11.1f\n", json_string_value(json_object_get(loop, "place")),
               number(loop, "tasks"), number(loop, "total_us"), number(loop, "wide_us"));
    }
    printf("%.0f loops, %.0f tasks of %.1f us (at most %.1f us) fill %.1f of %.0f cores\n",
           number(tasks, "loops"), number(tasks, "tasks"), number(tasks, "mean_us"),
           number(tasks, "longest_us"), number(tasks, "cores_filled"), number(tasks, "cores"));
}

static void print_report(const json_t *report)
{
    if (number(report, "peak_gflops") > 0)
        printf("%s on %.0f threads: peak %.0f GFLOP/s\n",
               json_string_value(json_object_get(report, "kernels")), number(report, "threads"),
               number(report, "peak_gflops"));
    const json_t *layers = json_object_get(report, "layers");
    const json_t *tasks = json_object_get(report, "tasks");
    if (layers)
        printf("%-18s %11s %11s %11s %9s\n", "layer", "forward ms", "backward ms", "update ms",
               "GFLOP/s");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        double forward = number(layer, "forward_ms"), backward = number(layer, "backward_ms");
        printf("%-18s %11.4f %11.4f %11.4f %9.0f\n",
               json_string_value(json_object_get(layer, "name")), forward, backward,
               number(layer, "update_ms"), 1e-6 * number(layer, "flops") / (forward + backward));
    }
    if (tasks)
        print_tasks(tasks);
    double rate = number(report, "steps_per_second");
    if (rate > 0)
        printf("%.1f steps/s, %.0f GFLOP/s of plain arithmetic, %.1f MB of buffers\n", rate,
               1e-9 * rate * number(report, "flops_per_step"),
               1e-6 * number(report, "network_bytes"));
}

static enum td_status parse(int argc, char **argv, struct arguments *out, struct td_error *err)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"peak", no_argument, NULL, 'p'},
        {"infer", no_argument, NULL, 'i'},
        {"tasks", optional_argument, NULL, 'T'},
        {"size", no_argument, NULL, 'S'},
        {"threads", required_argument, NULL, 't'},
        {"seconds", required_argument, NULL, 's'},
        {"kernels", required_argument, NULL, 'k'},
        {0},
    };
    *out = (struct arguments){.seconds = 1, .cores = 32};
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?') {
        out->json |= option == 'j';
        out->peak |= option == 'p';
        out->infer |= option == 'i';
        out->only_tasks |= option == 'T';
        out->only_size |= option == 'S';
        if (option == 't')
            out->threads = (int)strtol(optarg, NULL, 10);
        else if (option == 'T' && optarg)
            out->cores = (int)fmax(1, strtod(optarg, NULL));
        else if (option == 's')
            out->seconds = strtod(optarg, NULL);
        else if (option == 'k')
            out->kernels = optarg;
    }
    if (option == '?' || out->peak == (optind < argc))
        return td_fail(
            err, TD_BAD_USAGE,
            "usage: profile [--json] [--threads N] [--kernels SET] [--seconds S] "
            "[--infer] [--tasks[=CORES] | --size] (--peak | JOB [SECTION.KEY=VALUE]...)");
    return TD_OK;
}

static enum td_status run(struct bench *b, int argc, char **argv, struct td_error *err)
{
    struct arguments arguments;
    TD_TRY(parse(argc, argv, &arguments, err));
    if (!arguments.peak)
        TD_TRY(job_load(argv[optind], (const char *const *)argv + optind + 1, argc - optind - 1,
                        &b->job, err));
    int threads = arguments.threads > 0 ? arguments.threads
                  : b->job              ? b->job->threads
                                        : available_cpus();
    TD_TRY(engine_create(b->job ? b->job->kernels : KERNELS_AUTO, threads, &b->engine, err));
    if (arguments.kernels)
        b->engine->kernels = kernels_find(arguments.kernels);
    if (!b->engine->kernels)
        return td_fail(err, TD_BAD_USAGE, "this processor has no kernels %s", arguments.kernels);

    json_t *report = json_pack("{sssi}", "kernels", b->engine->kernels->name, "threads", threads);
    if (!arguments.only_tasks && !arguments.only_size)
        json_object_set_new(report, "peak_gflops", json_real(peak_gflops(b->engine)));
    enum td_status status = b->job ? profile(b, &arguments, report, err) : TD_OK;
    if (status == TD_OK && arguments.json) {
        json_dumpf(report, stdout, JSON_REAL_PRECISION(6));
        putchar('\n');
    } else if (status == TD_OK) {
        print_report(report);
    }
    json_decref(report);
    return status;
}

int main(int argc, char **argv)
{
    struct bench b = {0};
    struct td_error err;
    enum td_status status = run(&b, argc, argv, &err);
    if (status != TD_OK)
        fprintf(stderr, "profile: %s\n", err.message);
    network_destroy(b.network);
    model_destroy(b.model);
    engine_destroy(b.engine);
    derived_free(&b.derived);
    job_destroy(b.job);
    buffer_free(&b.census.tasks);
    arena_free(&b.arena);
    return td_exit_status(status);
}
