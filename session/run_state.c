#include "session/run_state.h"

#include <stdio.h>

#include "base/json.h"

struct run_state run_state_initial(void)
{
    return (struct run_state){
        .loss = NAN,
        .epoch = NAN,
        .best = {.step = -1, .score = NAN},
        .patience_score = NAN,
        .evaluated_step = -1,
        .tested_step = -1,
        .variables_step = -1,
    };
}

void run_state_free(struct run_state *state)
{
    json_decref(state->overrides);
    json_decref(state->evaluation);
    json_decref(state->warnings);
    state->overrides = state->evaluation = state->warnings = NULL;
}

enum field_type { FIELD_INTEGER, FIELD_REAL, FIELD_BOOLEAN, FIELD_OBJECT };

/* The names are stored in checkpoints. One that an older checkpoint lacks keeps its initial value.
 */
static const struct field {
    const char *name;
    enum field_type type;
    size_t offset;
} fields[] = {
#define FIELD(name, type, member)                                                                  \
    {                                                                                              \
        name, type, offsetof(struct run_state, member)                                             \
    }
    FIELD("step", FIELD_INTEGER, step),
    FIELD("finished", FIELD_BOOLEAN, finished),
    FIELD("rejected", FIELD_BOOLEAN, rejected),
    FIELD("input_ended", FIELD_BOOLEAN, input_ended),
    FIELD("loss", FIELD_REAL, loss),
    FIELD("epoch", FIELD_REAL, epoch),
    FIELD("passes", FIELD_INTEGER, passes),
    FIELD("passes_before", FIELD_INTEGER, passes_before),
    FIELD("skipped_records", FIELD_INTEGER, skipped_records),
    FIELD("train_fingerprint", FIELD_INTEGER, data.train),
    FIELD("validation_fingerprint", FIELD_INTEGER, data.validation),
    FIELD("test_fingerprint", FIELD_INTEGER, data.test),
    FIELD("train_origin", FIELD_INTEGER, origins.train),
    FIELD("validation_origin", FIELD_INTEGER, origins.validation),
    FIELD("test_origin", FIELD_INTEGER, origins.test),
    FIELD("best_step", FIELD_INTEGER, best.step),
    FIELD("best_score", FIELD_REAL, best.score),
    FIELD("patience_score", FIELD_REAL, patience_score),
    FIELD("patience_used", FIELD_INTEGER, patience_used),
    FIELD("evaluated_step", FIELD_INTEGER, evaluated_step),
    FIELD("tested_step", FIELD_INTEGER, tested_step),
    FIELD("variables_step", FIELD_INTEGER, variables_step),
    FIELD("overrides", FIELD_OBJECT, overrides),
    FIELD("evaluation", FIELD_OBJECT, evaluation),
    FIELD("warnings", FIELD_OBJECT, warnings),
#undef FIELD
};

static json_t *field_to_json(enum field_type type, const void *place)
{
    switch (type) {
    case FIELD_INTEGER:
        return json_integer(*(const int64_t *)place);
    case FIELD_REAL:
        return json_finite(*(const double *)place);
    case FIELD_BOOLEAN:
        return json_boolean(*(const bool *)place);
    default:
        return json_or_null(*(json_t *const *)place);
    }
}

static bool field_from_json(enum field_type type, json_t *value, void *place)
{
    switch (type) {
    case FIELD_INTEGER:
        *(int64_t *)place = json_integer_value(value);
        return json_is_integer(value);
    case FIELD_REAL:
        *(double *)place = json_is_number(value) ? json_number_value(value) : NAN;
        return json_is_number(value) || json_is_null(value);
    case FIELD_BOOLEAN:
        *(bool *)place = json_is_true(value);
        return json_is_boolean(value);
    default:
        *(json_t **)place = json_is_object(value) ? json_incref(value) : NULL;
        return json_is_object(value) || json_is_null(value);
    }
}

json_t *run_state_to_json(const struct run_state *state)
{
    json_t *json =
        json_pack("{s:s, s:s}", "kernels", state->kernels, "precision", state->precision);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        json = json_with(json, field->name,
                         field_to_json(field->type, (const char *)state + field->offset));
    return json;
}

enum td_status run_state_from_json(json_t *json, struct run_state *out, struct td_error *err)
{
    *out = run_state_initial();
    if (!json_object_get(json, "step"))
        return td_fail(err, TD_BAD_DATA, "the run's state has no step");
    const char *kernels = json_string_value(json_object_get(json, "kernels"));
    snprintf(out->kernels, sizeof out->kernels, "%s", kernels ? kernels : "");
    const char *precision = json_string_value(json_object_get(json, "precision"));
    snprintf(out->precision, sizeof out->precision, "%s", precision ? precision : "float32");
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        json_t *value = json_object_get(json, field->name);
        if (value && !field_from_json(field->type, value, (char *)out + field->offset))
            return td_fail(err, TD_BAD_DATA, "the run's state has no valid %s", field->name);
    }
    return TD_OK;
}
