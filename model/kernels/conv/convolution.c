#include "model/kernels/conv/convolution.h"

#include <assert.h>

#include "model/kernels/conv/unpool.h"
#include "model/kernels/conv/winograd_stages.h"

static bool is_winograd(enum conv_algorithm algorithm)
{
    return algorithm == CONV_WINOGRAD || algorithm == CONV_WINOGRAD_LARGE;
}

static size_t shared_bytes_of(const struct conv_route *route)
{
    if (route->algorithm == CONV_WINOGRAD_LARGE)
        return route->winograd_large.shared_bytes;
    return route->algorithm == CONV_WINOGRAD ? route->winograd.shared_bytes : 0;
}

/* Each of these returns the scratch that a worker needs. */
static size_t plan_route(const struct convolution *conv, struct conv_route *route,
                         enum conv_algorithm algorithm, bool rounds, const struct correlation *c,
                         bool learns)
{
    const struct conv_request *request = &conv->request;
    const struct bfloat16_kernels *bfloat16 = rounds ? request->bfloat16 : NULL;
    route->algorithm = algorithm;
    if (algorithm == CONV_WINOGRAD) {
        route->winograd =
            winograd_plan_of(request->kernels, bfloat16, c, learns, request->max_batch);
        winograd_plan_stages(&route->winograd, request->max_batch, request->threads);
        route->packed_bytes = route->winograd.packed_bytes;
        return route->winograd.worker_bytes;
    }
    if (algorithm == CONV_WINOGRAD_LARGE) {
        route->winograd_large = winograd_large_plan_of(request->kernels, bfloat16, c, learns,
                                                       !request->learns, request->max_batch);
        route->packed_bytes = route->winograd_large.packed_bytes;
        return route->winograd_large.worker_bytes;
    }
    if (algorithm == CONV_WINNERS) {
        route->winners = winners_adjoint_plan_of(request->kernels, &request->correlation);
        route->packed_bytes = route->winners.packed_bytes;
        return route->winners.worker_bytes;
    }
    route->direct = direct_plan_of(request->kernels, bfloat16, c, algorithm == CONV_THIN,
                                   request->pools && route == &conv->forward);
    route->packed_bytes = route->direct.packed_bytes;
    return route->direct.worker_bytes;
}

static size_t plan_gradient(struct convolution *conv, const struct correlation *adjoint)
{
    const struct conv_request *request = &conv->request;
    const struct correlation *c = &request->correlation;
    if (conv->choice.backward == CONV_WINNERS) {
        conv->gradient.winners = winners_gradient_plan_of(request->kernels, c, request->max_batch);
        conv->backward_shared_bytes = conv->gradient.winners.shared_bytes;
        return conv->gradient.winners.worker_bytes;
    }
    conv->gradient.direct = direct_gradient_plan_of(
        request->kernels, conv->choice.bfloat16.gradient ? request->bfloat16 : NULL,
        conv->choice.gradient_of_adjoint ? adjoint : c, output_pixel(c), request->max_batch);
    conv->backward_shared_bytes = conv->gradient.direct.shared_bytes;
    return conv->gradient.direct.worker_bytes;
}

static bool unpools(const struct convolution *conv)
{
    const struct conv_request *request = &conv->request;
    return request->pools && conv->choice.backward != CONV_WINNERS &&
           (request->learns || request->input_gradient);
}

void convolution_plan(struct convolution *conv, const struct conv_request *request,
                      struct conv_choice choice)
{
    assert(request->pools || choice.backward != CONV_WINNERS);
    *conv = (struct convolution){.request = *request, .choice = choice};
    const struct correlation *c = &request->correlation;
    if (choice.forward == CONV_DEPTHWISE) {
        struct depthwise_plan plan =
            depthwise_plan_of(request->kernels, c, request->norm, request->max_batch);
        conv->forward = (struct conv_route){.algorithm = CONV_DEPTHWISE, .depthwise = plan};
        conv->forward_worker_bytes = conv->backward_worker_bytes = plan.worker_bytes;
        conv->backward_shared_bytes = request->learns ? plan.shared_bytes : 0;
        return;
    }
    struct correlation adjoint = correlation_adjoint(c);
    conv->forward_worker_bytes =
        plan_route(conv, &conv->forward, choice.forward, choice.bfloat16.forward, c, false);
    if (request->input_gradient || (request->learns && is_winograd(choice.backward)))
        conv->backward_worker_bytes =
            plan_route(conv, &conv->backward, choice.backward, choice.bfloat16.backward, &adjoint,
                       request->learns);
    conv->forward_shared_bytes = shared_bytes_of(&conv->forward);
    conv->backward_shared_bytes = shared_bytes_of(&conv->backward);
    if (request->learns && !is_winograd(choice.backward))
        conv->backward_worker_bytes =
            larger(conv->backward_worker_bytes, plan_gradient(conv, &adjoint));
    conv->forward.packed_at =
        reserve(request->learns ? &conv->forward_shared_bytes : &conv->packed_bytes,
                conv->forward.packed_bytes);
    if (request->input_gradient)
        conv->backward.packed_at =
            reserve(request->learns ? &conv->backward_shared_bytes : &conv->packed_bytes,
                    conv->backward.packed_bytes);
    if (unpools(conv))
        conv->unpooled_at = reserve(&conv->backward_shared_bytes,
                                    sizeof(float) * request->max_batch * c->y.outputs *
                                        c->x.outputs * output_pixel(c));
}

static void pack_route(const struct conv_route *route, struct pool *pool, const float *weights,
                       float *packed)
{
    if (route->packed_bytes == 0)
        return;
    packed += route->packed_at / sizeof(float);
    if (route->algorithm == CONV_WINOGRAD)
        winograd_pack(&route->winograd, pool, weights, packed);
    else if (route->algorithm == CONV_WINOGRAD_LARGE)
        winograd_large_pack(&route->winograd_large, pool, weights, packed);
    else if (route->algorithm == CONV_WINNERS)
        winners_adjoint_pack(&route->winners, pool, weights, packed);
    else
        direct_pack(&route->direct, pool, weights, packed);
}

void convolution_pack(const struct convolution *conv, struct pool *pool, const float *weights,
                      void *packed)
{
    if (conv->packed_bytes == 0)
        return;
    pack_route(&conv->forward, pool, weights, packed);
    if (conv->request.input_gradient)
        pack_route(&conv->backward, pool, weights, packed);
}

static const float *packed_for(const struct convolution *conv, const struct conv_route *route,
                               const struct conv_team *team, struct conv_filter filter)
{
    if (route->packed_bytes == 0)
        return filter.weights;
    if (conv->request.learns) {
        pack_route(route, team->pool, filter.weights, team->shared_scratch);
        filter.packed = team->shared_scratch;
    }
    return (const float *)filter.packed + route->packed_at / sizeof(float);
}

static void run_winograd(const struct convolution *conv, const struct conv_route *route,
                         const struct conv_team *team, struct conv_filter filter,
                         struct winograd_pass pass)
{
    struct winograd_packing packing = {&route->winograd, filter.weights,
                                       .packed = team_shared(team, route->packed_at)};
    bool packs = conv->request.learns && pass.store;
    if (pass.store)
        pass.filter = packs ? packing.packed : packed_for(conv, route, team, filter);
    struct pool_loop first =
        packs ? winograd_pack_loop(&packing, team->pool) : (struct pool_loop){0};
    if (route->winograd.stages.tasks > 0) {
        winograd_run_stages(&route->winograd, team, &pass, first);
    } else {
        pool_run_together(team->pool, &first, 1);
        winograd_run(&route->winograd, team, &pass);
    }
}

void convolution_forward(const struct convolution *conv, const struct conv_team *team,
                         struct conv_filter filter, const float *input, int count,
                         const struct conv_store *output)
{
    const struct conv_route *route = &conv->forward;
    if (route->algorithm == CONV_DEPTHWISE)
        depthwise_forward(&route->depthwise, team, filter.weights, input, count, output);
    else if (route->algorithm == CONV_WINOGRAD_LARGE)
        winograd_large_run(&route->winograd_large, team,
                           &(struct winograd_pass){packed_for(conv, route, team, filter), input,
                                                   count, output, NULL, NULL});
    else if (route->algorithm == CONV_WINOGRAD)
        run_winograd(conv, route, team, filter,
                     (struct winograd_pass){.input = input, .count = count, .store = output});
    else
        direct_run(&route->direct, team, packed_for(conv, route, team, filter), input, count,
                   output);
}

static void run_backward(const struct convolution *conv, const struct conv_team *team,
                         struct conv_filter filter, const struct conv_backward *pass)
{
    const struct correlation *c = &conv->request.correlation;
    const struct conv_route *route = &conv->backward;
    const struct conv_store *store = conv->request.input_gradient ? &pass->input_gradient : NULL;
    struct gradient_targets targets = {pass->weight_gradient, pass->bias_gradient,
                                       pass->output_gradient,
                                       (ptrdiff_t)pass->count * c->y.outputs * c->x.outputs};
    if (conv->choice.backward == CONV_DEPTHWISE) {
        targets.weights = conv->request.learns ? targets.weights : NULL;
        depthwise_backward(&conv->forward.depthwise, team, filter.weights, pass->input, pass->count,
                           store, &targets);
        return;
    }
    if (conv->choice.backward == CONV_WINNERS) {
        struct pooled_gradient gradient = {pass->output_gradient, pass->winners, pass->count};
        targets.pixels /= WINDOW_CELLS;
        if (conv->request.learns)
            winners_gradient_run(&conv->gradient.winners, team, pass->input, &gradient, &targets);
        if (store)
            winners_adjoint_run(&route->winners, team, packed_for(conv, route, team, filter),
                                &gradient, store);
        return;
    }
    if (conv->choice.backward == CONV_WINOGRAD_LARGE) {
        winograd_large_run(&route->winograd_large, team,
                           &(struct winograd_pass){packed_for(conv, route, team, filter),
                                                   pass->output_gradient, pass->count, store,
                                                   pass->input, &targets});
        return;
    }
    if (conv->choice.backward == CONV_WINOGRAD) {
        run_winograd(conv, route, team, filter,
                     (struct winograd_pass){NULL, pass->output_gradient, pass->count, store,
                                            pass->input, &targets});
        return;
    }
    if (conv->request.learns && conv->choice.gradient_of_adjoint)
        direct_gradient_run(&conv->gradient.direct, team, pass->output_gradient, pass->input,
                            pass->count, &targets);
    else if (conv->request.learns)
        direct_gradient_run(&conv->gradient.direct, team, pass->input, pass->output_gradient,
                            pass->count, &targets);
    if (store)
        direct_run(&route->direct, team, packed_for(conv, route, team, filter),
                   pass->output_gradient, pass->count, store);
}

void convolution_backward(const struct convolution *conv, const struct conv_team *team,
                          struct conv_filter filter, const struct conv_backward *pass)
{
    struct conv_backward whole = *pass;
    if (unpools(conv)) {
        float *gradient = team_shared(team, conv->unpooled_at);
        conv_unpool(conv->request.kernels, team->pool, &conv->request.correlation,
                    &(struct pooled_gradient){pass->output_gradient, pass->winners, pass->count},
                    gradient);
        whole.output_gradient = gradient;
    }
    run_backward(conv, team, filter, &whole);
}
