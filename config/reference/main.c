/* job_reference PAGE...: rewrites each page's key reference from the option table. */
#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "config/reference/page.h"

int main(int argc, char **argv)
{
    struct td_error err;
    enum td_status st = TD_OK;
    for (int i = 1; i < argc && st == TD_OK; i++) {
        SCOPED(buffer_free) struct buffer current = {0}, updated = {0};
        st = reference_render_page(argv[i], &current, &updated, &err);
        if (st == TD_OK)
            st = replace_file(argv[i], updated.data, updated.size, &err);
    }
    if (st != TD_OK)
        log_error("%s", err.message);
    return td_exit_status(st);
}
