/* Times a run's model on made-up inputs that are ready in memory, by the protocol of `serve` in
 * peers/common.py: each line "SECONDS PRECISION" gets the batches per second in such a window.
 *
 *     predictor RUN_DIR BATCH
 */
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/random.h"
#include "base/system.h"
#include "session/trained.h"

static const double SHORTEST_WINDOW_SECONDS = 0.1;

struct predictor {
    struct arena arena;
    struct trained *trained;
    struct engine *engine;
    struct network *networks[2]; /* by precision, once asked for */
    int batch;
    float *inputs;
};

static enum td_status prepare(struct predictor *p, const char *run_dir, struct td_error *err)
{
    TD_TRY(trained_open(&(struct trained_request){.run_dir = run_dir}, &p->trained, err));
    TD_TRY(engine_create(KERNELS_AUTO, available_cpus(), &p->engine, err));
    size_t count = p->batch * shape_size(p->trained->options.input.shape);
    p->inputs = arena_alloc(&p->arena, count, sizeof *p->inputs);
    for (size_t i = 0; p->inputs && i < count; i++)
        p->inputs[i] = random_uniform(1, i) - 0.5f;
    return p->inputs ? TD_OK : td_no_memory(err);
}

static enum td_status answer(struct predictor *p, const char *line, struct td_error *err)
{
    enum precision precision = strstr(line, "bfloat16") ? PRECISION_BFLOAT16 : PRECISION_FLOAT32;
    struct network **network = &p->networks[precision];
    if (!*network) {
        struct network_request request = {p->trained->model, p->engine,
                                          p->trained->options.input.shape, p->batch,
                                          .precision = precision};
        TD_TRY(network_create(&request, network, err));
        network_load_variables(*network);
    }
    network_infer(*network, p->inputs, p->batch); /* brings its data back into the caches */
    double seconds = fmax(strtod(line, NULL), SHORTEST_WINDOW_SECONDS);
    double start = monotonic_seconds(), elapsed;
    int batches = 0;
    for (; (elapsed = monotonic_seconds() - start) < seconds; batches++)
        network_infer(*network, p->inputs, p->batch);
    printf("%g\n", batches / elapsed);
    fflush(stdout);
    return TD_OK;
}

int main(int argc, char **argv)
{
    struct predictor p = {.batch = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0};
    struct td_error err;
    enum td_status status = p.batch > 0
                                ? prepare(&p, argv[1], &err)
                                : td_fail(&err, TD_BAD_USAGE, "usage: predictor RUN_DIR BATCH");
    for (char line[64]; status == TD_OK && fgets(line, sizeof line, stdin);)
        status = answer(&p, line, &err);
    if (status != TD_OK)
        fprintf(stderr, "predictor: %s\n", err.message);
    for (size_t i = 0; i < COUNT_OF(p.networks); i++)
        network_destroy(p.networks[i]);
    engine_destroy(p.engine);
    trained_close(p.trained);
    arena_free(&p.arena);
    return td_exit_status(status);
}
