#include "pipeline/decoder.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "pipeline/codec/transform.h"
#include "pipeline/fit.h"
#include "pipeline/levels.h"
#include "pipeline/record/feature_list.h"
#include "pipeline/windows.h"

enum { TARGET_ALIGNMENT = 16 };       /* within an element's storage */
enum { LEAST_SHRINKING_TO_KEEP = 4 }; /* in pixels */

static void add_key(struct decoder *decoder, const char *feature, const char *suffix)
{
    const char *key = arena_printf(&decoder->arena, "%s%s", feature, suffix);
    if (key)
        decoder->keys[decoder->key_count++] = (struct byte_span){(const uint8_t *)key, strlen(key)};
}

static void add_tensor(struct decoder *decoder, const char *feature)
{
    decoder->tensor_count++;
    add_key(decoder, feature, "");
    add_key(decoder, feature, "/shape");
    add_key(decoder, feature, "/type");
}

enum td_status decoder_init(struct decoder *decoder, const struct plan *plan, struct td_error *err)
{
    *decoder = (struct decoder){.plan = plan, .options = options_as_stored(&plan->options)};
    const struct source *source = &plan->files.source;
    add_tensor(decoder, source->input_feature);
    if (target_is_label(&plan->options))
        add_key(decoder, source->target_feature, "");
    else if (!plan->options.target_is_input)
        add_tensor(decoder, source->target_feature);
    return decoder->arena.failed ? td_no_memory(err) : TD_OK;
}

void decoder_free(struct decoder *decoder)
{
    arena_free(&decoder->arena);
    buffer_free(&decoder->record_copy);
    buffer_free(&decoder->scratch);
    for (int role = 0; role < ROLE_COUNT; role++)
        buffer_free(&decoder->joined[role]);
}

static const struct tensor_options *options_of(const struct decoder *decoder, enum tensor_role role)
{
    return role == ROLE_INPUT ? &decoder->options.input : &decoder->options.target;
}

static enum fit fit_of(const struct decoder *decoder, enum tensor_role role)
{
    bool fitted = role == ROLE_INPUT || shape_is_spatial(decoder->options.target.shape);
    return fitted ? decoder->options.fit : FIT_EXACT;
}

static const char *key_of(const struct decoder *decoder, enum tensor_role role)
{
    const struct source *source = &decoder->plan->files.source;
    return role == ROLE_INPUT ? source->input_feature : source->target_feature;
}

static enum td_status name_feature(const struct decoder *decoder, enum tensor_role role,
                                   enum td_status st, struct td_error *err)
{
    return st == TD_BAD_DATA ? td_wrap(err, st, "feature %s", key_of(decoder, role)) : st;
}

static enum td_status name_record(const struct decoder *decoder, const struct origin *origin,
                                  enum td_status st, struct td_error *err)
{
    if (st == TD_BAD_DATA)
        record_error_prefix(err, decoder->plan->files.source.files[origin->file].path,
                            origin->position);
    return st;
}

/* Puts what the record does hold after the message. */
static enum td_status list_features(struct decoder *decoder, struct td_error *err)
{
    buffer_clear(&decoder->scratch);
    buffer_printf(&decoder->scratch, "%s; features present: ", err->message);
    example_describe(decoder->record, &decoder->scratch);
    TD_TRY(buffer_status(&decoder->scratch, err));
    return td_fail(err, TD_BAD_DATA, "%s", buffer_text(&decoder->scratch));
}

static enum td_status join_features(struct decoder *decoder, enum tensor_role role,
                                    struct feature *found, struct td_error *err)
{
    TD_TRY(feature_list_join(decoder->record, key_of(decoder, role), &decoder->joined[role], found,
                             err));
    return found->kind == FEATURE_ABSENT ? td_fail(err, TD_BAD_DATA, "missing") : TD_OK;
}

static enum td_status parse_role(struct decoder *decoder, enum tensor_role role,
                                 struct feature *found, struct td_error *err)
{
    const struct pipeline_options *options = &decoder->options;
    enum fit fit = fit_of(decoder, role);
    if (fit == FIT_CROP && decoder->plan->any_size)
        fit = FIT_RESIZE; /* for the check alone: it lets every size pass */
    decoder->joined[role].size = 0;
    enum td_status st =
        found->kind == FEATURE_ABSENT ? join_features(decoder, role, found, err) : TD_OK;
    if (st == TD_OK && role == ROLE_TARGET && target_is_label(options))
        st = target_of(options)->parse_label(found, options->classes, options->target.raw_type,
                                             &decoder->scratch, &decoder->label, err);
    else if (st == TD_OK)
        st = tensor_feature_parse(found, options_of(decoder, role), fit, &decoder->tensors[role],
                                  err);
    return st == TD_BAD_DATA ? name_feature(decoder, role, list_features(decoder, err), err) : st;
}

static enum td_status parse(struct decoder *decoder, struct td_error *err)
{
    struct feature found[COUNT_OF(decoder->keys)];
    TD_TRY(example_layout_find(&decoder->layout, decoder->record, decoder->keys, decoder->key_count,
                               found, err));
    TD_TRY(parse_role(decoder, ROLE_INPUT, found, err));
    struct shape input = decoder->tensors[ROLE_INPUT].shape;
    int shrink = augment_reduction(&decoder->options.augment);
    if (decoder->options.fit == FIT_CROP && (input.height < shrink || input.width < shrink))
        return td_fail(err, TD_BAD_DATA, "a picture of %s is too small to shrink %d times",
                       shape_format(input).text, shrink);
    if (decoder->key_count > TENSOR_KEY_COUNT)
        TD_TRY(parse_role(decoder, ROLE_TARGET, found + TENSOR_KEY_COUNT, err));
    if (decoder->tensor_count == ROLE_COUNT && fit_of(decoder, ROLE_TARGET) == FIT_CROP)
        return windows_check_pair(&decoder->options, decoder->tensors[ROLE_INPUT].shape,
                                  decoder->tensors[ROLE_TARGET].shape, err);
    return TD_OK;
}

enum td_status decoder_parse(struct decoder *decoder, struct byte_span record,
                             const struct origin *origin, struct td_error *err)
{
    decoder->record = record;
    return name_record(decoder, origin, parse(decoder, err), err);
}

/* Whether the kind of target has a decoding of its own. */
static bool is_coded(const struct decoder *decoder, enum tensor_role role)
{
    return role == ROLE_TARGET && target_of(&decoder->options)->decode;
}

static bool seeks(const struct plan *plan)
{
    return plan->options.fit == FIT_CROP && plan->cut == CUT_RANDOM &&
           target_of(&plan->options)->seek;
}

static bool needs_conversion(const struct decoder *decoder, enum tensor_role role)
{
    const struct tensor_feature *tensor = &decoder->tensors[role];
    struct shape wanted = options_of(decoder, role)->shape;
    return tensor->format != FORMAT_UNKNOWN || is_coded(decoder, role) ||
           tensor->shape.channels != wanted.channels ||
           (fit_resizes(decoder->options.fit) && !shape_equal(tensor->shape, wanted));
}

bool decoder_is_slow(const struct decoder *decoder)
{
    return decoder->plan->cut != CUT_NOTHING &&
           (needs_conversion(decoder, ROLE_INPUT) ||
            (decoder->tensor_count == ROLE_COUNT && needs_conversion(decoder, ROLE_TARGET)));
}

enum td_status decoder_keep_record(struct decoder *decoder, struct td_error *err)
{
    buffer_clear(&decoder->record_copy);
    buffer_append(&decoder->record_copy, decoder->record.data, decoder->record.size);
    TD_TRY(buffer_status(&decoder->record_copy, err));
    const uint8_t *from = decoder->record.data, *to = (uint8_t *)decoder->record_copy.data;
    for (int i = 0; i < decoder->tensor_count; i++) {
        struct feature *feature = &decoder->tensors[i].feature;
        if (decoder->joined[i].size > 0)
            continue;
        feature->list.data = to + (feature->list.data - from);
        feature->first.data = to + (feature->first.data - from);
    }
    decoder->record.data = to;
    return TD_OK;
}

static struct window window_for(const struct decoder *decoder, enum tensor_role role,
                                const struct element *element)
{
    struct windows windows =
        windows_choose(&decoder->options, decoder->plan->cut, decoder->tensors[ROLE_INPUT].shape,
                       decoder->tensors[ROLE_TARGET].shape, element->origin.serial,
                       element->origin.crop, seeks(decoder->plan) ? element->focus : -1);
    return role == ROLE_INPUT ? windows.input : windows.target;
}

static struct samples *samples_of(struct element *element, enum tensor_role role)
{
    return role == ROLE_INPUT ? &element->input : &element->target;
}

/* Gives the element's tensors their types, shapes and storage. */
static enum td_status lay_out(const struct decoder *decoder, struct element *element,
                              struct td_error *err)
{
    size_t starts[ROLE_COUNT] = {0}, size = 0;
    for (int role = 0; role < decoder->tensor_count; role++) {
        struct samples *samples = samples_of(element, role);
        samples->type = decoder->tensors[role].type;
        if (is_coded(decoder, role))
            samples->type = target_of(&decoder->options)->decoded_type;
        samples->shape = options_of(decoder, role)->shape;
        if (decoder->plan->cut == CUT_WHOLE) {
            struct window window = window_for(decoder, role, element);
            samples->shape.height = window.height;
            samples->shape.width = window.width;
        }
        starts[role] = (size + TARGET_ALIGNMENT - 1) / TARGET_ALIGNMENT * TARGET_ALIGNMENT;
        size = starts[role] + samples_size_bytes(samples);
    }
    /* Most elements have the room from their last use, and their storage is not in the cache. */
    if (element->storage.capacity <= size) {
        buffer_free(&element->storage);
        if (!buffer_extend(&element->storage, size))
            return td_no_memory(err);
    }
    for (int role = 0; role < decoder->tensor_count; role++)
        samples_of(element, role)->data = element->storage.data + starts[role];
    return TD_OK;
}

/* As float32, which is what the model gets. */
static bool is_finite(const struct samples *samples)
{
    size_t count = shape_size(samples->shape);
    int finite = 1;
    if (samples->type == SAMPLE_FLOAT16)
        for (size_t i = 0; i < count; i++)
            finite &= (((const uint16_t *)samples->data)[i] & 0x7c00) != 0x7c00;
    else if (samples->type == SAMPLE_FLOAT32)
        for (size_t i = 0; i < count; i++)
            finite &= fabsf(((const float *)samples->data)[i]) <= FLT_MAX;
    else if (samples->type == SAMPLE_FLOAT64)
        for (size_t i = 0; i < count; i++)
            finite &= fabs(((const double *)samples->data)[i]) <= FLT_MAX;
    return finite;
}

static enum td_status copy_window(const struct samples *from, int top, int left, struct samples *to,
                                  struct td_error *err)
{
    size_t pixel_bytes = (size_t)to->shape.channels * sample_type_info(to->type).size_bytes;
    size_t from_row = (size_t)from->shape.width * pixel_bytes;
    size_t to_row = (size_t)to->shape.width * pixel_bytes;
    const char *start =
        (const char *)from->data + (size_t)top * from_row + (size_t)left * pixel_bytes;
    if (from_row == to_row)
        memcpy(to->data, start, (size_t)to->shape.height * to_row);
    else
        for (size_t y = 0; y < (size_t)to->shape.height; y++)
            memcpy((char *)to->data + y * to_row, start + y * from_row, to_row);
    return is_finite(to) ? TD_OK
                         : td_fail(err, TD_BAD_DATA, "expected numbers, found NaN or an infinity");
}

static enum td_status copy_windows(const struct decoder *decoder, enum tensor_role role,
                                   const struct samples *whole, struct element *const *elements,
                                   int count, struct td_error *err)
{
    if (role == ROLE_INPUT && decoder->options.normalize) {
        struct levels levels = levels_of(&decoder->options, whole);
        for (int i = 0; i < count; i++)
            elements[i]->levels = levels;
    }
    for (int i = 0; i < count; i++) {
        struct window window = {0};
        if (decoder->options.fit == FIT_CROP)
            window = window_for(decoder, role, elements[i]);
        TD_TRY(copy_window(whole, window.top, window.left, samples_of(elements[i], role), err));
    }
    return TD_OK;
}

/* Import prepares its large JPEGs for this. With any other, each window costs a whole decode. */
static bool decodes_by_window(const struct decoder *decoder, enum tensor_role role)
{
    const struct plan *plan = decoder->plan;
    const struct tensor_feature *tensor = &decoder->tensors[role];
    int64_t rows = (int64_t)plan->crops * options_of(decoder, role)->shape.height;
    return tensor->format == FORMAT_JPEG && !is_coded(decoder, role) &&
           fit_of(decoder, role) == FIT_CROP && plan->cut != CUT_WHOLE &&
           plan->files.source.imported && !plan->options.normalize && rows < tensor->shape.height;
}

static enum td_status decode_window(const struct decoder *decoder, enum tensor_role role,
                                    struct element *element, struct td_error *err)
{
    struct byte_span bytes = decoder->tensors[role].feature.first;
    struct samples *out = samples_of(element, role), part;
    TD_TRY(image_decode_window(bytes.data, bytes.size, window_for(decoder, role, element), &part,
                               err));
    enum td_status st = image_set_channels(&part, out->shape.channels, err);
    if (st == TD_OK)
        st = copy_window(&part, 0, 0, out, err);
    free(part.data);
    return st;
}

enum td_status decoder_convert(struct decoder *decoder, enum tensor_role role, struct samples *out,
                               struct td_error *err)
{
    const struct tensor_feature *tensor = &decoder->tensors[role];
    struct byte_span picture = {0};
    if (tensor->format != FORMAT_UNKNOWN) {
        picture = tensor->feature.first;
    } else {
        struct samples view;
        TD_TRY(tensor_feature_view(tensor, &decoder->scratch, &view, err));
        *out = (struct samples){view.type, view.shape, malloc(samples_size_bytes(&view))};
        if (!out->data)
            return td_no_memory(err);
        memcpy(out->data, view.data, samples_size_bytes(&view));
    }
    const struct pipeline_options *options = &decoder->options;
    if (is_coded(decoder, role))
        TD_TRY(target_of(options)->decode(options, picture, 0, out, &decoder->style, err));
    else if (picture.data)
        TD_TRY(image_decode(picture.data, picture.size, 0, out, err));
    struct fitting fitting =
        role == ROLE_INPUT ? fitting_of_input(options) : fitting_of_target(options);
    return fit_resizes(fit_of(decoder, role))
               ? fit_samples(out, fitting, err)
               : image_set_channels(out, fitting.shape.channels, err);
}

static bool is_worth_keeping(const struct decoder *decoder, enum tensor_role role)
{
    const struct tensor_feature *tensor = &decoder->tensors[role];
    struct shape found = tensor->shape, wanted = options_of(decoder, role)->shape;
    return decoder->plan->shrunk && tensor->format != FORMAT_UNKNOWN &&
           fit_resizes(fit_of(decoder, role)) &&
           (int64_t)found.height * found.width >=
               (int64_t)LEAST_SHRINKING_TO_KEEP * wanted.height * wanted.width;
}

static enum td_status cut_role(struct decoder *decoder, enum tensor_role role,
                               struct element *const *elements, int count, struct td_error *err)
{
    struct samples whole = {0};
    if (!needs_conversion(decoder, role)) {
        TD_TRY(tensor_feature_view(&decoder->tensors[role], &decoder->scratch, &whole, err));
        return copy_windows(decoder, role, &whole, elements, count, err);
    }
    if (decodes_by_window(decoder, role)) {
        for (int i = 0; i < count; i++)
            TD_TRY(decode_window(decoder, role, elements[i], err));
        return TD_OK;
    }
    struct shrunk_cache *cache = is_worth_keeping(decoder, role) ? decoder->plan->shrunk : NULL;
    const struct samples *kept =
        cache ? shrunk_cache_find(cache, &elements[0]->origin, role) : NULL;
    if (kept && kept->type == samples_of(elements[0], role)->type) /* files can be overwritten */
        return copy_windows(decoder, role, kept, elements, count, err);
    enum td_status st = decoder_convert(decoder, role, &whole, err);
    if (st == TD_OK && cache)
        shrunk_cache_offer(cache, &elements[0]->origin, role, &whole);
    const struct pipeline_options *options = &decoder->options;
    if (st == TD_OK && role == ROLE_TARGET && seeks(decoder->plan)) {
        uint64_t key = random_key(options->seed, RANDOM_FOCUS);
        target_of(options)->seek(&whole, random_bits(key, (uint64_t)elements[0]->origin.serial),
                                 elements, count);
    }
    if (st == TD_OK)
        st = copy_windows(decoder, role, &whole, elements, count, err);
    free(whole.data);
    return st;
}

enum td_status decoder_cut(struct decoder *decoder, struct element *const *elements, int count,
                           struct td_error *err)
{
    for (int i = 0; i < count; i++) {
        elements[i]->label = decoder->label;
        elements[i]->loaded = true;
    }
    if (decoder->plan->cut == CUT_NOTHING)
        return TD_OK;
    for (int i = 0; i < count; i++)
        TD_TRY(lay_out(decoder, elements[i], err));
    for (int i = 0; i < decoder->tensor_count; i++) {
        int role = seeks(decoder->plan) ? ROLE_TARGET - i : i; /* the target places the windows */
        enum td_status st = cut_role(decoder, role, elements, count, err);
        if (st != TD_OK)
            return name_record(decoder, &elements[0]->origin, name_feature(decoder, role, st, err),
                               err);
    }
    return TD_OK;
}
