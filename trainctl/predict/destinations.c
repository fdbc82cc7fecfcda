#include "trainctl/predict/destinations.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "pipeline/codec/format.h"
#include "trainctl/predict/inference.h"

/* A file, by whatever path or link it is reached. */
struct identity {
    dev_t device;
    ino_t inode;
    const struct input *input;
};

struct destinations {
    const struct invocation *call;
    const struct trained *trained;
    struct identity *identities; /* of the inputs, sorted */
    size_t identity_count;
    int kept;
};

static int compare_identities(const void *left, const void *right)
{
    const struct identity *a = left, *b = right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static bool identify(const char *path, struct identity *out)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return false;
    *out = (struct identity){info.st_dev, info.st_ino, NULL};
    return true;
}

static enum td_status identify_inputs(struct destinations *all, const struct inputs *inputs,
                                      struct td_error *err)
{
    all->identities = calloc((size_t)inputs->count + 1, sizeof *all->identities);
    if (!all->identities)
        return td_no_memory(err);
    for (const struct input *input = inputs->files; input < inputs->files + inputs->count; input++)
        if (identify(input->path, &all->identities[all->identity_count]))
            all->identities[all->identity_count++].input = input;
    qsort(all->identities, all->identity_count, sizeof *all->identities, compare_identities);
    return TD_OK;
}

/* Whether `path` is, or lies below, the file or folder `place`, or something that it matches. */
static bool lies_in(const char *path, const char *place)
{
    char file[PATH_MAX], folder[PATH_MAX];
    if (!place || !realpath(path, file))
        return false;
    if (!realpath(place, folder))
        return fnmatch(place, file, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
    size_t length = strlen(folder);
    return strncmp(file, folder, length) == 0 && (file[length] == '/' || !file[length]);
}

static enum td_status refuse_to_replace(const struct destinations *all, const char *output,
                                        struct td_error *err)
{
    struct identity key;
    if (!identify(output, &key))
        return TD_OK;
    const struct identity *found =
        bsearch(&key, all->identities, all->identity_count, sizeof key, compare_identities);
    if (found && !found->input->left_out)
        return td_fail(err, TD_BAD_USAGE, "--out %s would overwrite the input %s; choose another",
                       all->call->out, found->input->path);
    const struct data_options *data = &all->trained->options.data;
    for (enum split split = 0; split < SPLIT_COUNT && !all->call->skip_existing; split++)
        if (lies_in(output, data->sources[split]) || lies_in(output, data->targets[split]))
            return td_fail(err, TD_BAD_USAGE,
                           "--out %s would overwrite %s, of the job's %s data; choose another",
                           all->call->out, output, split_name(split));
    return TD_OK;
}

static bool gives_sound(const struct pipeline_options *options, const struct input *input)
{
    return options->target.shape.height == 1 &&
           (input->kind == SOURCE_SOUNDS || options->target.sample_rate > 0);
}

static bool gives_files(const struct pipeline_options *options, const struct input *input)
{
    if (input->problem || input->kind == SOURCE_CSV || !shape_is_spatial(options->target.shape))
        return false;
    return options->target.shape.height > 1 || input->kind == SOURCE_IMAGES ||
           gives_sound(options, input);
}

/* For a result from samples of this type, where the input's format has no say. */
static const char *extension_for(const struct trained *trained, const struct input *input,
                                 enum sample_type input_type)
{
    if (gives_sound(&trained->options, input))
        return ".wav";
    enum sample_type type = result_type(trained, input_type);
    bool fits_png = (type == SAMPLE_UINT8 || type == SAMPLE_UINT16) &&
                    trained->options.target.shape.channels <= 4;
    return fits_png ? ".png" : ".tif";
}

/* A file that cannot be read is no TIFF, and is reported in its turn. */
static bool holds_tiff(const char *path)
{
    char head[FORMAT_SIGNATURE_BYTES];
    SCOPED(close_descriptor) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, head, sizeof head);
    return size > 0 && format_of_content(head, (size_t)size) == FORMAT_TIFF;
}

const char *destination_extension(const struct trained *trained, const struct input *input)
{
    if (!gives_files(&trained->options, input))
        return NULL;
    if (holds_tiff(input->path))
        return format_of_name(input->name) == FORMAT_TIFF ? input->name + stem_length(input->name)
                                                          : ".tif";
    return extension_for(trained, input,
                         input->kind == SOURCE_SOUNDS ? SAMPLE_FLOAT32 : SAMPLE_UINT8);
}

static const char *name_output(const struct destinations *all, const struct input *input,
                               struct arena *arena)
{
    const char *out = all->call->out, *slash = out[strlen(out) - 1] == '/' ? "" : "/";
    if (input_is_collection(input))
        return arena_printf(arena, "%s%s%s", out, slash, input->name);
    return arena_printf(arena, "%s%s%.*s%s", out, slash, (int)stem_length(input->name), input->name,
                        destination_extension(all->trained, input));
}

/* Under --skip-existing, what lies in an --out below the operand's folder is earlier output. */
static bool is_earlier_output(const struct invocation *call, const struct input *input)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(input->name - input->path), input->path);
    return call->skip_existing && lies_in(input->path, call->out) && !lies_in(folder, call->out);
}

static int compare_outputs(const void *left, const void *right)
{
    const struct input *a = *(struct input *const *)left, *b = *(struct input *const *)right;
    int order = strcmp(a->output, b->output);
    return order ? order : (a > b) - (a < b);
}

static enum td_status refuse_collisions(struct input **writers, size_t count, struct td_error *err)
{
    qsort((void *)writers, count, sizeof *writers, compare_outputs);
    for (size_t i = 1; i < count; i++) {
        struct input *first = writers[i - 1], *second = writers[i];
        struct identity a, b;
        if (strcmp(first->output, second->output) != 0)
            continue;
        if (!identify(first->path, &a) || !identify(second->path, &b) ||
            compare_identities(&a, &b) != 0)
            return td_fail(err, TD_BAD_DATA,
                           "%s and %s would both be written to %s; rename one, or predict them "
                           "into different folders",
                           first->path, second->path, first->output);
        first->left_out = true;
    }
    return TD_OK;
}

/* `writers` has room for every input. */
static enum td_status plan(struct destinations *all, struct inputs *inputs, struct input **writers,
                           struct td_error *err)
{
    const struct invocation *call = all->call;
    size_t count = 0;
    for (struct input *input = inputs->files; input < inputs->files + inputs->count; input++) {
        if (!gives_files(&all->trained->options, input))
            continue;
        if (!call->out)
            return td_fail(err, TD_BAD_USAGE, "this model makes %s; give --out DIR",
                           gives_sound(&all->trained->options, input) ? "sounds" : "pictures");
        input->output = name_output(all, input, &inputs->arena);
        if (!input->output)
            return td_no_memory(err);
        input->left_out = is_earlier_output(call, input);
        if (!input->left_out)
            writers[count++] = input;
    }
    if (count == 0) {
        if (call->out && !shape_is_spatial(all->trained->options.target.shape))
            log_warning("--out has no use, as this model's results are printed");
        return TD_OK;
    }
    struct stat info;
    if (stat(call->out, &info) == 0 && !S_ISDIR(info.st_mode))
        return td_fail(err, TD_BAD_USAGE, "--out %s is not a folder", call->out);

    TD_TRY(identify_inputs(all, inputs, err));
    for (size_t i = 0; i < count; i++)
        TD_TRY(refuse_to_replace(all, writers[i]->output, err));
    TD_TRY(refuse_collisions(writers, count, err));
    for (size_t i = 0; i < count && call->skip_existing; i++)
        if (!writers[i]->left_out && !input_is_collection(writers[i]) &&
            path_exists(writers[i]->output)) {
            writers[i]->left_out = true;
            all->kept++;
        }
    return TD_OK;
}

enum td_status destinations_plan(const struct invocation *call, const struct trained *trained,
                                 struct inputs *inputs, struct destinations **out,
                                 struct td_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return td_no_memory(err);
    **out = (struct destinations){.call = call, .trained = trained};
    struct input **writers = (struct input **)calloc((size_t)inputs->count + 1, sizeof *writers);
    enum td_status st = writers ? plan(*out, inputs, writers, err) : td_no_memory(err);
    free((void *)writers);
    return st;
}

void destinations_destroy(struct destinations *destinations)
{
    if (destinations)
        free(destinations->identities);
    free(destinations);
}

int destinations_kept(const struct destinations *destinations)
{
    return destinations->kept;
}

static enum td_status assign(const struct destinations *all, struct item *item,
                             struct td_error *err)
{
    const struct input *input = item->input;
    char path[PATH_MAX];
    if (input_is_collection(input)) {
        TD_TRY(path_format(path, err, "%s/%06" PRId64 "%s", input->output, item->found.index,
                           extension_for(all->trained, input, item->samples.type)));
        TD_TRY(refuse_to_replace(all, path, err));
        item->kept = all->call->skip_existing && path_exists(path);
    }
    item->output = strdup(input_is_collection(input) ? path : input->output);
    return item->output ? TD_OK : td_no_memory(err);
}

void destinations_assign(const struct destinations *destinations, struct item *item)
{
    item->status = assign(destinations, item, &item->error);
}
