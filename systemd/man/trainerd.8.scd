trainerd(8)

# NAME

trainerd - train a neural network from a job file

# SYNOPSIS

*trainerd* [*-c* _JOB_] [*--set* _SECTION.KEY=VALUE_]... [*--fresh* | *--warm*]

# DESCRIPTION

*trainerd* runs one job in the foreground, and exits when it is finished or
stopped. Started again, it resumes from its newest good checkpoint, and ends
with the same bits as a run that was never interrupted. The log goes to standard
error. *trainctl*(1) controls the job, and TensorBoard shows its run directory.

# OPTIONS

*-c*, *--config* _JOB_
	The job file; see *trainerd.conf*(5). The default is
	_/etc/trainerd/trainerd.conf_.

*--set* _SECTION.KEY=VALUE_
	Override a key of the job file. A layer's key is *layer.*_NAME_*.*_KEY_. An
	empty value unsets the key, and the last *--set* of a key wins.

*--fresh*
	Move the run's events and checkpoints to _previous/N/_ and start over.
	Imported records are kept.

*--warm*
	Like *--fresh*, but start from each old layer whose name and shape still
	match.

*-h*, *--help*
	Show a summary of the options.

*--version*
	Show the version.

# SIGNALS

*SIGTERM*, *SIGINT*
	Finish the step, save and exit, as *trainctl stop* does.

*SIGHUP*
	Read the job file again, as *trainctl reload* does. A rejected file is logged
	and changes nothing. If SIGHUP is ignored at the start, as under *nohup*(1),
	it stays ignored.

# RUNS

A run saves at *[checkpoint] every*, on *trainctl checkpoint* and *set*, and
when it ends, even with *every = never*. Diverged weights are never saved.

Of two equally good checkpoints, the later is the best. A resumed run that finds
its best checkpoint gone picks the best anew. A finished run that is only
measured again keeps it. Under *use = best*, the newest checkpoint is in use
until the run has finished, and a run that is continued goes on from its last
step.

*--fresh*, *--warm* and *start = auto* move nothing until the new job has built
its network and made a batch. If the daemon is killed after that, a plain start
goes on with the new run, and is still warm if it was. Any command that uses a
model of step 0 warns of that.

If the run directory is moved, the daemon saves there and exits 74. It never
touches another directory that takes the name, provided that _/proc_ is mounted.

# A MODEL THAT FALLS SHORT

A finished run judges its model on the test data, or else on the validation
data, and may give two warnings. Neither changes the exit status.

No better than always answering the commonest class
	Accuracy on at least 20 examples leads that answer by no more than chance would
	(1.6 standard errors), and saves less than a fifth of its mistakes. A job that
	weighs classes passes if its balanced accuracy is half way from guessing to 1.
	Without held-out data, training examples are used. A mask's mean IoU must lead
	by 0.01.

Far better on its training data
	After two epochs or more, accuracy, mean IoU or mean average precision on up to
	1,000 training examples is 0.15 higher, or the loss of *values* is three times
	lower, by more than 3 standard errors. A held-out loss below a hundredth of a
	constant answer's always passes.

# SERVICES

*trainerd@*_NAME_*.service* runs _/etc/trainerd/NAME.conf_ in
_/var/lib/trainerd/NAME_. *trainerd.service* does the same for the name
*trainerd*. *trainerd@*_NAME_*.timer* starts a job at 02:00 each night; with
*start = auto* under *[run]*, a finished job then trains afresh if its file or
data has changed. *trainerd-serve@*_NAME_*.service* runs *trainctl serve* on
that job's model, with the options in the unit's variable *OPTIONS*.

Services run as the user *trainerd*, who must be allowed to read the data.
Members of the group *trainerd* can control them and read their runs. A service
restarts after a crash, but not after exit status 0, 64, 65 or 78.

# EXIT STATUS

*0*
	The job finished or was stopped.

*64*
	Bad usage.

*65*
	Bad or missing data, no good checkpoint, or a diverged model.

*78*
	A bad job file, a change that cannot be resumed, or a run directory that is
	in use or may not be written.

Any other status is a failure that a restart might cure: *71* for a lack of
memory, *74* for a failed write.

# ENVIRONMENT

*STATE_DIRECTORY*
	The run directory of a job that names none. Without it, that is _./runs/_
	plus the job file's stem.

*HF_HUB_CACHE*, *HF_HOME*
	Where pretrained models are; see *pull* in *trainctl*(1). The services use
	_/var/cache/trainerd_.

*NOTIFY_SOCKET*, *WATCHDOG_USEC*
	Set by systemd; see *sd_notify*(3).

# FILES

*trainerd-run*(5) describes the run directory.

# SEE ALSO

*trainctl*(1), *trainerd.conf*(5), *trainerd-data*(5), *trainerd-run*(5),
*trainerd-mpi*(8), and the manual in _/usr/share/doc/trainerd_
