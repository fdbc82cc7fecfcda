trainerd-mpi(8)

# NAME

trainerd-mpi - train one job on several machines

# SYNOPSIS

*mpirun* *-n* _RANKS_ *trainerd-mpi* [*-c* _JOB_] [*--set*
_SECTION.KEY=VALUE_]... [*--fresh* | *--warm*]

# DESCRIPTION

*trainerd-mpi* runs a job of *trainerd*(8) on several MPI ranks, with the same
options and the same job file. *batch_size* stays the global batch: each rank
trains on its share, and the gradients are summed at every step.

Rank 0 owns the run directory, the import and the control socket, so run
*trainctl*(1) on its machine. Commands act on all ranks at the same step. The
other ranks only read, and must find the job file, the data and the run's
_records/_ under the same paths.

The checkpoints are the ordinary ones: a run resumes on another number of ranks,
or under *trainerd*. Results repeat bit for bit on the same arrangement of
ranks.

# EXIT STATUS

As for *trainerd*(8). A rank that fails or dies ends the whole job.

# EXAMPLE

```
mpirun -n 4 --hostfile hosts --map-by node --bind-to none \\
    trainerd-mpi -c job.conf
```

# SEE ALSO

*trainerd*(8), *trainctl*(1), *trainerd.conf*(5), *mpirun*(1)
