#include "daemon/trainer/warm.h"

#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "daemon/trainer/previous.h"
#include "session/init_from.h"

#define PENDING "%s/warm-start"

bool warm_is_pending(const char *run_dir)
{
    char path[PATH_MAX];
    return path_format(path, &(struct td_error){{0}}, PENDING, run_dir) == TD_OK &&
           path_exists(path);
}

enum td_status warm_set_pending(const char *run_dir, bool pending, struct td_error *err)
{
    if (pending == warm_is_pending(run_dir))
        return TD_OK;
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, PENDING, run_dir));
    return pending ? replace_file(path, "", 0, err) : remove_tree(path, err);
}

static enum td_status warn_of_moved_classes(const struct run *run, const struct saved_run *old,
                                            struct td_error *err)
{
    struct run_state state = run_state_initial();
    struct derived before = {0};
    enum td_status st = run_description_decode(&old->description, &state, &before, err);
    const struct class_names *was = &before.classes, *now = &run->derived.classes;
    for (int i = 0; st == TD_OK && was->count == now->count && i < now->count; i++) {
        if (strcmp(was->names[i], now->names[i]) != 0) {
            log_warning(
                "--warm: output %d was trained for the class \"%s\", and now stands for \"%s\"", i,
                was->names[i], now->names[i]);
            break;
        }
    }
    derived_free(&before);
    run_state_free(&state);
    return st;
}

enum td_status warm_variables(struct run *run, struct td_error *err)
{
    const char *run_dir = run->in_force.job->run_dir;
    struct saved_run old;
    enum td_status st = saved_run_open_newest(run_dir, &old, err);
    if (st == TD_END)
        st = previous_open_newest(run_dir, &old, err);
    saved_run_warn(&old);
    if (st == TD_OK)
        st = init_from_matching(run->model, old.bundle, err);
    if (st == TD_OK)
        st = warn_of_moved_classes(run, &old, err);
    saved_run_close(&old);
    if (st != TD_END)
        return st;
    log_warning("--warm: there is no earlier checkpoint to start from");
    return TD_OK;
}

enum td_status warm_save(struct run *run, struct td_error *err)
{
    TD_TRY(run_save(run, NULL, err));
    /* The saver goes on trying, and the start stays pending until a resume finds a checkpoint. */
    if (saver_wait(run->saver, err) != TD_OK)
        return TD_OK;
    return warm_set_pending(run->in_force.job->run_dir, false, err);
}
