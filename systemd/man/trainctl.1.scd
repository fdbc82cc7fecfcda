trainctl(1)

# NAME

trainctl - control trainerd jobs, prepare their data and use their models

# SYNOPSIS

*trainctl* [_OPTION_]... _COMMAND_ [_ARGUMENT_]...

# OPTIONS

Options may stand before or after the command.

*--run* _DIR_
	The job with this run directory.

*--job* _NAME_
	The job of the service *trainerd@*_NAME_. That of *trainerd.service* is named
	*trainerd*.

*-c*, *--config* _JOB_
	The job in this file.

*--set* _SECTION.KEY=VALUE_
	With *-c*: override a key, as for *trainerd*(8).

*-s*, *--socket* _SOCKET_
	The job with this control socket.

*--json*
	Print one JSON object. On failure it has a member *error*.

*-h*, *--help*
	List the commands, or describe one.

*--version*
	Show the version.

When no option names a job, *trainctl* takes the only one that is running, else
the only one in _./runs_, else the only one in _/var/lib/trainerd_. If there are
several, it lists them. A daemon that was started by hand from another folder
yields to the jobs in _./runs_.

# CONTROLLING A JOB

*status*
	Show progress, speed, time left, and whether input or compute is the
	bottleneck. Works on a job that has ended or was killed, too.

*stop*
	Finish the step, save, and end the daemon. Returns once the daemon has let go
	of the run, and fails if the save was lost.

*checkpoint*
	Save now, and print the checkpoint's path once it is durable.

*pause*, *resume*
	Hold the job between two steps, using no CPU, and let it go on.

*set* _SECTION.KEY=VALUE_
	Change *train.learning_rate*, *train.max_steps* or an interval. Returns once
	a checkpoint holds the change, which lasts until the job's own value for that
	key changes.

*reload*
	Read the job file again, and apply it as *set* would. A rejected file changes
	nothing.

*wait*
	Block until the job ends, with a progress bar on a terminal.

# PREPARING JOBS AND DATA

*init* _DATA_ [_OPTION_]...
	Look at a source, and print a commented job that trains on it in minutes.
	_DATA_ is a folder of pictures or sounds, an IDX, NumPy or CSV file, or record
	files: one, a folder or a quoted glob. A subfolder per class gives a
	classifier, *--targets* a model that turns each file into its partner there,
	and a plain folder a denoiser. Folders and files named train, val and test
	keep those roles. With *--json*, the text is the member *job*.

	Where the data can be read in several ways, a warning names the option that
	settles it. *--task* is *classify*, *multilabel*, *segment*, *restore* or
	*regress*. *--label* _COLUMN_
	names the target, by name or by position from 1. *--labels* _FILE.csv_ is a
	table of file names and their targets. With *--label-pattern* _REGEX_, the
	first group in each file's name is its class. With *--group* _REGEX_, files
	whose first group is equal stay in one split.

	*--header* *yes* or *no* says whether a table's first row names its columns,
	and *--decimal-mark* *point* or *comma* how to read a number like 1,234.
	*--ignore* _VALUE_ is the value or colour that means "not labelled" in masks.
	*--scale* _N_ learns to enlarge _N_ times from sharp pictures alone, and
	*--noisy* learns to denoise from noisy pictures alone.

	A job on photographs starts from a pretrained model, which *init* fetches if
	it must. *--model* names another, or its folder, or *none*. *--minutes* _N_
	is the time that the whole run may take on this machine, 4 by default.

*pull* _MODEL_ [*--revision* _REVISION_]
	Download a pretrained model, such as timm/resnet18.a1_in1k, into the Hugging
	Face cache, and print its folder. With *--job*, it goes into the services'
	cache, _/var/cache/trainerd_. Obeys *HF_HOME*, *HF_HUB_CACHE*, *HF_ENDPOINT*,
	*HF_TOKEN*, *HF_HUB_OFFLINE* and *https_proxy*. A broken download is resumed.
	With *--json*, the folder is the member *folder*.

*inspect* _PATH_...
	List the features of record files, folders or globs, or the variables of a
	checkpoint or run directory. Damage is named, and the exit status is 65.

*check* *-c* _JOB_
	Read the job and all its data without training. Reports shapes, parameters,
	memory, counts per class, and every problem found. The exit status is the
	one that *trainerd* would fail with; warnings leave it 0. The run directory
	is not touched: data is imported into *$TMPDIR*, or _/var/tmp_, and removed.

*import* *-c* _JOB_ *--out* _DIR_
	Write the job's data as TFRecord shards.

*batches* *-c* _JOB_ [*--steps* _N_] [*--out* _DIR_]
	Run the training pipeline alone, and report its rate. With *--out*, write
	what the model would have seen to _inputs.npy_ and _targets.npy_.

# USING A TRAINED MODEL

These need no daemon. They use the run's newest checkpoint, unless it finished
under *use = best* in *[evaluate]*. They use its best with
*--best*, or the one that *--checkpoint* _PREFIX_ names. With *-c* _JOB_
*--checkpoint* _PREFIX_ they work on one that TensorFlow wrote. While a
retraining by *start = auto* is unfinished or rejected, they use the run before
it.

*evaluate* [*--data* _SOURCE_ [*--targets* _SOURCE_]] [*--list* _FILE.csv_] [*--recall* _CLASS_=_R_]
	Report the loss, and either accuracy, precision, recall and a confusion
	matrix, or PSNR. Without *--data*, it takes the job's test data, else its
	validation data. What the run has not imported is imported into *TMPDIR*,
	or _/var/tmp_, and removed again. *--list* writes each example's name,
	target, answer and loss. *--recall* finds the highest threshold that catches
	the share _R_ of a class.

*compare* _RUN_ _RUN_ [*--data* _SOURCE_ [*--targets* _SOURCE_]]
	Measure two runs' models on the same examples, by the first's metric. Show
	whether the difference is more than chance, and the verdicts that changed.

*report* *--out* _FILE.html_ [*--data* _SOURCE_ [*--targets* _SOURCE_]]
	Write one page that needs no other file: the verdict beside a trivial
	baseline, learning curves, the worst mistakes as pictures, labels that may
	be wrong, copies that splits share, and what made the model.

*predict* _FILE_OR_FOLDER_... [*--out* _DIR_] [*--skip-existing*] [*--watch*]
	Apply the model to pictures, sounds, tables, records or IDX files. A
	classifier prints CSV: file, class and probability. *--all* adds every
	class's probability, and *--threshold* _CLASS_=_P_ answers that class from a
	probability of _P_ up. A model that gives
	numbers prints a row of them for each input or row. One that gives pictures
	or sounds writes them into _DIR_, with the inputs' stems and subfolders, and
	never over an input. *--skip-existing* keeps the outputs that are already
	there. A bad file is named, the rest are done, and the exit status is 65.
	*--watch* goes on with each file that arrives in the folders, once it is
	complete, and prints a line for it at once. It changes to a newly promoted
	model, and exits 0 on SIGTERM or SIGINT.

*export* *--out* _FILE.onnx_ [*--preprocess*]
	Write the model as ONNX. With *--preprocess*, the graph takes one picture as
	decoded, and resizes and scales it as *predict* does.

*serve* [*--listen* _HOST:PORT_] [*--name* _NAME_] [*--threshold* _CLASS=P_]
	Answer over HTTP, by default on 127.0.0.1:8000; port 0 takes a free one.
	POST /predict takes a file's bytes, and answers as *predict --json* does, or
	with the picture. /v2/models/_NAME_/infer is the Open Inference Protocol,
	with the tensors of *export*; _NAME_ is by default that of the job or the run
	directory. It changes to a newly promoted model without dropping a request,
	and exits 0 on SIGTERM or SIGINT. There is no password and no TLS.

# EXIT STATUS

*0*
	Success: *status* printed something, *stop* left no daemon, *wait* saw the
	job finish.

*1*
	*compare* found the first model worse.

*64*
	Bad usage, or several jobs to choose from.

*65*
	Bad or missing data, no good checkpoint, or a diverged model.

*69*
	No daemon was found, this user may not control it, or it died.

*75*
	*wait* saw the job stop unfinished. On a failed job, *wait* gives the job's
	own status.

*78*
	A bad job file, or a change that cannot be applied.

Any other status is a failure of the system: *71* for a lack of memory, *74* for
a failed read or write.

# EXAMPLE

```
trainctl init photos > job.conf
trainerd -c job.conf &
trainctl wait && trainctl predict new-photos > classes.csv
```

# SEE ALSO

*trainerd*(8), *trainerd.conf*(5), and the manual in _/usr/share/doc/trainerd_
