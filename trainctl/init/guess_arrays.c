/* A source that states its types and shapes, as IDX and NumPy do: its first targets tell the task.
 */
#include <math.h>
#include <string.h>

#include "trainctl/init/look.h"
#include "trainctl/init/words.h"

enum { ITEMS_SEEN = 2000, FEW_CLASSES = 20 };

struct census {
    struct source_item last; /* without its bytes */
    double items;            /* in the whole file */
    bool whole, one_hot;     /* all the targets: rows of whole numbers from 0, with a sum of 1 */
    bool signs;              /* all the targets are -1 or 1 */
    double highest;
};

static void add_target(struct census *census, const struct part *part)
{
    struct samples values = {part->type, part->shape, (void *)part->bytes.data};
    double sum = 0;
    census->signs &=
        part->form && shape_size(part->shape) == 1 && fabs(sample_get(&values, 0)) == 1;
    census->whole &= part->form && part->shape.rank == 1;
    for (size_t i = 0; census->whole && i < shape_size(part->shape); i++) {
        double value = sample_get(&values, i);
        census->whole = value >= 0 && value == floor(value);
        census->highest = fmax(census->highest, value);
        sum += value;
    }
    census->one_hot &= census->whole && sum == 1;
}

static enum td_status take_census(const struct findings *findings, struct source_files *files,
                                  struct census *out, struct td_error *err)
{
    const char *targets = findings->places[SPLIT_TRAIN].targets;
    struct pipeline_options job = {.data.targets[SPLIT_TRAIN] = targets};
    *out = (struct census){.whole = true, .one_hot = true, .signs = true};
    enum td_status st = source_files_complete(files, &job, SPLIT_TRAIN, err);
    if (st != TD_OK && (st != TD_BAD_DATA || targets))
        return st;
    if (st != TD_OK)
        files->wanted = WANT_NO_TARGET;
    struct source_reader reader;
    struct source_item item;
    st = source_open(&(struct source_request){&job, files, .lots = ALL_LOTS}, &reader, err);
    while (st == TD_OK && (out->whole || out->signs) && reader.done < ITEMS_SEEN &&
           (st = source_next(&reader, &item, err)) == TD_OK) {
        out->last = item;
        add_target(out, &item.target);
    }
    out->items = (double)reader.total;
    source_close(&reader);
    listing_close(&files->targets);
    return st == TD_END ? TD_OK : st;
}

/* Only IDX gives targets of an integer type, and those are labels by custom. */
static bool has_classes(struct findings *findings, const struct census *census)
{
    const struct part *target = &census->last.target;
    enum goal goal = findings->asked.goal;
    bool single = shape_size(target->shape) == 1;
    if (goal == GOAL_REGRESS || goal == GOAL_MULTILABEL)
        return false;
    if (single && sample_type_info(target->type).maximum > 0)
        return true;
    if (!census->whole && !goal && census->signs)
        warn_of_signs(findings);
    if (!census->whole || goal)
        return census->whole;
    bool likely = single ? 2 * census->highest < census->items : census->one_hot;
    if (!likely || census->highest >= FEW_CLASSES)
        findings_warn(findings,
                      "the targets are whole numbers, and are taken as %s; give --task classify, "
                      "multilabel or regress",
                      likely ? "classes" : "amounts");
    return likely;
}

static enum medium medium_of(const struct part *part)
{
    return part->shape.rank > 1 ? MEDIUM_PICTURE : MEDIUM_NUMBERS;
}

enum td_status guess_arrays(struct findings *findings, struct source_files *files,
                            struct td_error *err)
{
    struct census census;
    TD_TRY(take_census(findings, files, &census, err));
    const struct part *input = &census.last.input, *target = &census.last.target;
    const char *path = files->inputs.files[0].path;
    if (name_has_word(basename(path), "labels") && shape_size(input->shape) == 1)
        return td_fail(err, TD_BAD_DATA, "%s: holds labels; name the file of images", path);
    findings->task = !target->form                    ? TASK_DENOISE
                     : has_classes(findings, &census) ? TASK_CLASSIFY
                                                      : TASK_MAP;
    findings->input.medium = medium_of(input);
    findings->target.medium = medium_of(target);
    findings->target.guess.shape = target->shape;
    findings->one_hot = findings->task == TASK_CLASSIFY && target->shape.channels > 1;
    return findings->one_hot ? findings_need_classes(findings, target->shape.channels, err) : TD_OK;
}
