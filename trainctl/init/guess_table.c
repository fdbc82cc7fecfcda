/* A CSV file of examples. All columns of numbers but the target are inputs. */
#include "trainctl/init/columns.h"
#include "trainctl/init/look.h"

enum { MOST_NOTED_COLUMNS = 10 };

enum td_status guess_table(struct findings *findings, const struct source_files *files,
                           struct td_error *err)
{
    struct study study;
    TD_TRY(study_table(findings, files->inputs.files[0].path, NULL, &study, err));
    TD_TRY(study_find_target(findings, &study, err));
    int unused = 0;
    for (const struct column *each = study.columns; each < study.columns + study.count; each++) {
        const char *why = column_objection(each, study.rows);
        if (!each->is_target && !why)
            side_add_column(&findings->input, each, &findings->arena);
        else if (!each->is_target && unused++ < MOST_NOTED_COLUMNS)
            findings_note(findings, "Not used: the column %s, which %s.", each->name, why);
    }
    if (findings->input.guess.shape.rank == 0)
        return td_fail(err, TD_BAD_DATA, "%s: has no column of numbers to predict %s from",
                       study.path, study.target->name);
    return study_adopt_target(findings, &study, err);
}
