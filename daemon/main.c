#include "base/log.h"
#include "daemon/loop/daemon.h"

int main(int argc, char **argv)
{
    struct daemon_arguments arguments;
    struct td_error err;
    enum td_status st = daemon_arguments_parse(argc, argv, &arguments, &err);
    int exit_status = td_exit_status(st);
    if (st != TD_OK)
        log_error("%s", err.message);
    else if (arguments.help || arguments.version)
        daemon_arguments_explain(&arguments, "trainerd");
    else
        exit_status = daemon_run(&arguments, NULL);
    daemon_arguments_free(&arguments);
    return exit_status;
}
