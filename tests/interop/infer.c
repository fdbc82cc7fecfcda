/* infer CHECKPOINT [HEIGHT WIDTH] < INPUTS > OUTPUTS
 *
 * The network alone, for comparison with other programs: float32 examples in, the last layer's
 * float32 values out, with none of the decoding, scaling and rounding of `trainctl predict`. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "session/trained.h"

static enum td_status infer_all(const struct network_request *request, struct arena *arena,
                                struct td_error *err)
{
    int layers = model_topology(request->model)->layer_count;
    size_t size = shape_size(request->input);
    struct shape *shapes = arena_alloc(arena, (size_t)layers, sizeof *shapes);
    float *example = arena_alloc(arena, size, sizeof *example);
    if (arena->failed)
        return td_no_memory(err);
    TD_TRY(model_shapes_for(request->model, request->input, shapes, err));
    struct network *network;
    TD_TRY(network_create(request, &network, err));
    network_load_variables(network);
    while (fread(example, sizeof *example, size, stdin) == size)
        fwrite(network_infer(network, example, 1), sizeof(float), shape_size(shapes[layers - 1]),
               stdout);
    network_destroy(network);
    return TD_OK;
}

int main(int argc, char **argv)
{
    struct td_error err;
    struct arena arena = {0};
    struct trained *trained = NULL;
    struct network_request request = {.max_batch = 1};
    enum td_status st =
        argc == 2 || argc == 4
            ? trained_open(&(struct trained_request){.prefix = argv[1]}, &trained, &err)
            : td_fail(&err, TD_BAD_USAGE, "usage: infer CHECKPOINT [HEIGHT WIDTH]");
    if (st == TD_OK)
        st = engine_create(KERNELS_AUTO, 1, &request.engine, &err);
    if (st == TD_OK) {
        request.model = trained->model;
        request.input = trained->options.input.shape;
        if (argc == 4) {
            request.input.height = (int)strtol(argv[2], NULL, 10);
            request.input.width = (int)strtol(argv[3], NULL, 10);
        }
        st = infer_all(&request, &arena, &err);
    }
    if (st != TD_OK)
        log_error("%s", err.message);
    arena_free(&arena);
    engine_destroy(request.engine);
    trained_close(trained);
    return td_exit_status(st);
}
