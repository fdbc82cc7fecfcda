"""Starts a job on several ranks of this machine."""

from support import programs

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "mpi_yield_when_idle", "1"]
ONE_MACHINE = [
    "--mca",
    "pml",
    "ob1",
    "--mca",
    "btl",
    "self,vader",
    "--mca",
    "oob_tcp_if_include",
    "lo",
]
PROGRAM = programs.command("trainerd-mpi")


def start(ranks, job, run_dir, settings=None):
    program = [*MPIRUN, *ONE_MACHINE, "-n", ranks, *PROGRAM]
    return programs.Daemon(job, run_dir, settings, program=program)
