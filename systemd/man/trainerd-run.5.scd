trainerd-run(5)

# NAME

trainerd-run - the files and the socket in a run directory

# DESCRIPTION

This page is for programs that read a run or talk to its daemon. _runs.md_ in
the manual says how runs behave. Every format here has a version, and each
release reads all earlier ones. A job whose data lies in one of the run's
folders is refused.

_checkpoints/_
	The newest *keep* checkpoints, and the best.

_train/_, _validation/_, _test/_
	Event files for TensorBoard.

_records/_
	Imported data. It is made again if you delete it.

_previous/N/_
	Earlier runs.

_in-use_
	The number of the earlier run whose model stays in use, while a retraining by
	*start = auto* is unfinished or rejected.

_warm-start_
	An empty file that marks a *--warm* start that has no checkpoint yet.

_status.json_, _control.sock_, _lock_
	The last status, the control socket, and the file whose lock keeps a second
	daemon out.

# CHECKPOINTS

A checkpoint is a TensorFlow V2 bundle without a .meta graph. Its prefix is
_checkpoints/model.ckpt-STEP_, and it holds the weights after STEP updates.
_PREFIX.index_ has each tensor's name, type, shape, place and CRC-32C, and
_PREFIX.data-00000-of-00001_ has the tensors. The file _checkpoint_ is the list
that tf.train.latest_checkpoint reads. It uses relative names, so the folder can
be moved. A tf.compat.v1.train.Saver restores a graph whose variables have these
names:

LAYER/weights, LAYER/biases
	Variables, in float32 and in TensorFlow's layouts. The weights are [inputs,
	units] for *dense*, [height, width, in / groups, out] for *conv2d*,
	and [height, width, out, in] for *conv2d_transpose*.

LAYER/gamma, beta, moving_mean, moving_variance
	Those of *batch_norm*. *layer_norm* has the first two, and *scale* the first.

LAYER/PART/weights, and so on
	Those of a *pretrained* layer, under timm's names with slashes for dots, as in
	backbone/layer1/0/conv1/weights.

VARIABLE/Adam, Adam_1, Momentum; beta1_power, beta2_power
	The optimizer's slots. *adamw* has those of *adam*. *muon* has Momentum for
	the matrices that it updates, and Adam's for the rest.

VARIABLE/ExponentialMovingAverage
	With *moving_average*.

global_step
	STEP, as int64.

trainerd/format_version
	An int64, which is 2. Release 1.0.0 wrote 1. A higher one is refused with exit
	status 78.

trainerd/job
	The job file as uint8, with every default filled in, and without changes made
	by *trainctl set*. A later release does not judge it by its own, stricter
	checks, and keys that it lacks keep the behaviour that it had.

trainerd/state
	JSON, as uint8. *run* has the progress, the best step, the last evaluation and
	the changes made by *set*. *learned* has the class names, the *architectures*
	of pretrained layers, the coding of masks, and what *auto*, *balance* and
	*balanced* measured. *release* is the version that wrote it, which 1.0.0 left
	out.

trainerd/pipeline
	Positions in the record files, as _pipeline/state.proto_ in the source
	describes. Resuming rereads the queued records; compressed files are inflated
	up to the position.

A save writes the data, the index and the list in that order, each to a .tmp
file that is synced and then renamed. A checkpoint counts once it has its index,
so it is either whole or absent. Training goes on while a copy of the variables
is written. If they exceed 64 MiB, it waits for the write instead, which saves
the copy's memory. When a step is saved a second time, the new data file begins
with the old one and adds what differs, so the old index stays true until it is
replaced.

After a save, older checkpoints are removed, with whatever a killed save left
behind. A kill can leave the list one save behind; the next start completes it
and prunes, even if the job has finished. While a job runs, the list names at
most the newest 100 and the best, so that a large *keep* does not slow saving
down. Every tensor's checksum is verified when a job resumes, and a damaged
checkpoint gets the suffix .damaged.

# OTHER PROGRAMS' CHECKPOINTS

*init_from* reads sharded, Snappy-compressed and object-based (TF2) checkpoints,
and SavedModel folders. A Keras variable also goes by its name in Python.
float64 is rounded to float32, and a 1x1 convolution's weights fit a dense
layer. V1 checkpoints, partitioned variables, float16, bfloat16, and .h5
and .keras files are not read.

A layer's variables are sought under a scope, which may lie within others: conv1
also finds net/conv1/kernel. Under it, a variable is the tensor with one of its
usual names, in any letter case. Failing that, it is the only tensor of its
shape that is no optimizer slot, such as conv1/Variable_1. The usual names are:

- weights: weights, kernel, weight, w, filter
- biases: biases, bias, b
- gamma and beta: those, scale and offset. If the old batch norm has none, they
  stay 1 and 0.
- moving_mean and moving_variance: those

# IMPORTED RECORDS

Each split has a folder _records/SPLIT-KEY/_, with _manifest.json_ and shards
such as _train-00000-of-00007.tfrecords_. The folder gets its name once it is
complete and on disk, so an interrupted import is never used. The shards' bytes
do not depend on the seed, the threads or where the source lies.

KEY is a hash of the files' names, sizes and times of change, and of the keys
that shape the records: *feature*, *shape*, *raw_type*, *sample_rate*, *fit*,
*classes*, *source*, *shrink*, *pair*, *label_pattern*, *class_names*, *pages*,
*nodata*, *resample*, *trim*, *shuffle*, and those that read tables or hold data
out. When it changes, the daemon imports again and removes the old folder.

The manifest holds its *format_version* (2), the *classes*, the count of
*skipped* files with the first *problems*, and each shard's *name*, *bytes*,
*records* and *fingerprint*. Its *origin* is a hash like KEY, but of the files'
contents in place of their times.

An import of another version is made again. If the same files then give other
records, as after a fix to a decoder, the log says that the data is now read
differently. That starts a new pass, but *start = auto* does not train again for
it. If one of the files is now refused, the run says so and goes on with the
earlier import.

Each record is a tf.train.Example. Below, F is the job's *feature*, by default
image_raw for the input and label for the target. If both are the same, the
target's is F/target.

F
	A class is one int64. A sound or CSV columns are floats. A picture or an
	array's item is bytes: little-endian values in height, width, channel order,
	not scaled. Under *fit = crop*, a JPEG of over 2^20 values stays a JPEG,
	recoded without loss so that any rows can be decoded alone.

F/type
	The type of the values, such as uint16, if it is not *raw_type*.

F/shape
	Three int64, if the shape is not the job's.

Record files that are not imported are known by a fingerprint, so they can move.
It covers the size and 16 KiB spread over the file, so that no start has to read
all the data. A few bytes changed in place can therefore go unnoticed, although
the new ones are read.

# EVENT FILES

Each start of the job begins a new _events.out.tfevents.TIME.HOST_ in _train/_,
_validation/_ and _test/_. The run directory has one
_events.out.tfevents.TIME.HOST.settings_, for HParams.

Step N means the weights after N updates. A run of N steps logs what comes from
a batch at steps 0 to N - 1, and variables and evaluations at 0 to N. An
interval of time also fires at the first step, and at the last where the job's
limit tells which that is. These are the tags, by their key in *[summary]*:

*scalars*
	loss, and the target's first metric, of the step's batch. The loss's parts:
	loss/cross_entropy or another loss's name, and loss/l2. learning_rate,
	LAYER/keep_probability, and with *clip_norm* the gradient_norm before
	clipping. steps_per_second, input_wait_fraction, and over MPI
	communication_fraction. The queues' fill: input_producer/fraction_of_32_full,
	and shuffle_batch/fraction_over_M_of_N_full or batch/fraction_of_N_full.

*variables*
	LAYER/VARIABLE/mean, stddev, max, min and histogram.

*activations*
	LAYER/pre_activations and LAYER/activations. A pretrained layer shows each
	feature map, and among its variables the first weights of each stage that
	trains.

*images*
	input/image/I, target/image/I and output/image/I. For a model with one input
	and one output, fit/image/0 plots the points and the fitted curve.

*audio*
	input/audio/I, target/audio/I and output/audio/I, as 16-bit WAV at their own
	loudness, clipped to full scale.

*trace*
	The graph once, and a trace stepN at each interval.

Each evaluation logs loss and all of the target's metrics. Each start logs the
text job, which has every default filled in.

Histograms have TensorFlow's buckets and count every value. They leave out NaN
and infinity, as do the statistics of variables. Images show the job's *range*
from black to white. Float data far outside it is scaled image by image, as in
TensorFlow. One, three and four channels are grey, RGB and RGBA, and any other
number becomes a grid of grey tiles. A pixel that is NaN or infinite is red, or
white in a grey picture.

The graph has the scopes input_producer (the file-name queue), reader,
shuffle_batch or batch (the queue of examples), one for each layer, loss,
gradients/LAYER, optimizer and moving_average. Dotted edges give the order of
the updates. If a layer has one of these names, it keeps it, and the scope gets
a suffix, as in loss_1.

Events are made durable before each checkpoint, and each new file tells both of
TensorBoard's loaders to forget the steps that will be repeated. A start with
nothing to do writes no events. So if you extend a finished run, it dies before
its next save, and you take the change back, the points of that attempt stay.
While writes fail, about 1 MiB of events wait in memory for each folder. Later
ones are left out, and a warning counts them.

# STATUS

_status.json_ holds the object that *trainctl status --json* prints. What is not
yet known is null. Later releases may add members.

*state*
	*starting*, *running*, *paused*, *stopped*, *finished*, *failed* or *dead*.

*error*, *exit_status*
	Why the job failed, and the daemon's exit status once it has ended.

*activity*
	*what*, *done* and *total* of an import or evaluation under way.

*step*, *total_steps*, *epoch*
	The progress. *total_steps* is null without a limit.

*loss*, *learning_rate*
	Those of recent training.

*steps_per_second*, *examples_per_second*, *eta_seconds*
	The speed, and the time left.

*queue*
	The *size* and *capacity* of the shuffle queue.

*input_wait_fraction*
	The share of time spent waiting for batches. Above 0.1, *status* names input
	as the bottleneck.

*test*
	The last evaluation, with the members of *trainctl evaluate --json*.

*best_step*, *last_checkpoint*
	The step of the best checkpoint, and the prefix of the newest durable one.

*in_use*
	The earlier run whose model is in use, as previous/3. It is null if the model
	is this run's.

*warnings*
	What is wrong with a finished run's model; see *trainerd*(8).

*write_error*
	Why writes are failing, while they do.

*skipped_records*
	Bad records passed over under *on_error = skip*.

*kernels*, *precision*, *threads*
	The instruction set and the precision in use, and the threads that train.

*ranks*, *communication_fraction*
	The MPI ranks, and the share of time spent between them.

*job*, *run_dir*, *logdir*
	The job file, the run directory, and what to give TensorBoard.

*pid*, *time*, *format_version*
	The daemon's process; when this status was taken, in seconds since 1970; and 1.

The file itself never says *dead*. The daemon holds a write lock (*fcntl*(2)) on
_lock_, and *trainctl* reports *dead* when that lock is free but the state is
not *stopped*, *finished* or *failed*. It then takes *last_checkpoint*, and
*step* if that is later, from the checkpoints that are there. If a full disk
keeps the daemon from writing its last status, the length of _lock_ says how it
ended: 1 for *stopped*, 2 for *finished*, or else the exit status.

# THE CONTROL SOCKET

_control.sock_ is a Unix stream socket of mode 0660. Each request is one line
holding a JSON object, and gets one such line back. A connection may carry any
number of requests, which are answered in order.

```
{"version": 1, "command": "set", "assignment": "train.max_steps=500"}
{"version": 1, "ok": true, "result": {"checkpoint": "...", "step": 212, ...}}
{"version": 1, "command": "dance"}
{"version": 1, "ok": false, "error": "unknown command...", "exit_status": 64}
```

*status*
	Is answered at once, with the status.

*stop*, *wait*
	Are answered when the daemon has let go of the run, with its last status. *ok*
	is true even if the *state* is *failed*.

*checkpoint*
	Is answered when it is durable, with *checkpoint* and *step*.

*pause*, *resume*
	Are answered when the job has done so, with no result to rely on.

*set* (with *assignment*), *reload*
	Are answered when a checkpoint holds the change, with *checkpoint*, *step* and
	*changes*: an array of *key*, *before* and *after*. *reload* adds
	*data_changed*.

*version* may be left out, and then means 1. A version that the daemon does not
speak is an error. Both sides ignore members that they do not know. A request
may have 64 KiB. A longer or malformed line gets an error, and the connection
goes on. A request takes effect even if its client goes away before the answer.

256 clients may be connected. For one more, the daemon hangs up on the client
that has been quiet for longest, sparing those that wait for an answer while it
can. A socket address holds 107 bytes; to reach a longer path, connect from
inside the run directory.

# SEE ALSO

*trainerd*(8), *trainctl*(1), *trainerd-data*(5), and the manual in
_/usr/share/doc/trainerd_
