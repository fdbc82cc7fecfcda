/* Which job is meant when no option names one. */
#pragma once

#include <limits.h>

#include "base/status.h"

/* Looks for running jobs, then in ./runs, then in the services' folder. A daemon that was started
 * from another folder, and is no service, yields to the runs in ./runs. TD_NO_DAEMON if there is no
 * job, and TD_BAD_USAGE, with a list, if there are several. */
enum td_status discover_run(char run_dir[static PATH_MAX], struct td_error *err);
