/* Pictures or sounds, each with a partner as its target. */
#include "pipeline/import/source_folder.h"

static enum td_status open_pairs(struct source_reader *reader, struct td_error *err)
{
    const struct source_files *files = reader->request.files;
    struct pairing pairing;
    TD_TRY(folder_begin(reader, err));
    TD_TRY(pairing_make(&files->inputs, &files->targets, reader->request.options->data.pair,
                        &reader->arena, &pairing, err));
    for (int i = 0; i < pairing.problem_count; i++)
        folder_add_problem(reader, pairing.problems[i]);
    for (int i = 0; i < pairing.count; i++)
        folder_add(reader, (struct folder_entry){.files = pairing.pairs[i]});
    return TD_OK;
}

const struct source_ops source_pairs = FOLDER_OPS("pairs", open_pairs);
