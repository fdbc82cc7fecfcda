trainctl(1)

# NAME

trainctl - control trainerd jobs, prepare their data and use their models

# SYNOPSIS

*trainctl* [_OPTION_]... _COMMAND_ [_ARGUMENT_]...

# OPTIONS

Options may stand before or after the command. If an option is given twice, the
last value counts, with a warning. *--threshold*, *--recall*, *--label*,
*--labels*, *--label-pattern*, *--group*, *--ignore* and *--listen* are refused
instead.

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
yields to the jobs in _./runs_, so *stop* in one project does not reach into
another. Where there are none, *trainctl* takes that daemon and says so. Scripts
should name their job.

# CONTROLLING A JOB

Controlling a job takes write access to its socket, which its owner and its
group have. Anyone who can read the run directory can use *status* and *wait*.
They then see _status.json_, which is rewritten every two seconds. So does
everyone if the daemon gives no answer within three seconds.

*status*
	Show progress, speed, time left, and whether input or compute is the
	bottleneck. Works on a job that has ended or was killed, too. *trainerd-run*(5)
	lists the members of *--json*.

*stop*
	Finish the step, abandon an import or evaluation, save, and end the daemon.
	Returns once the daemon has let go of the run, and fails if the save was lost.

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
	Block until the job ends, with a progress bar on a terminal. It gives a
	daemon half a second to appear, so it can follow *trainerd &* directly.

# PREPARING JOBS AND DATA

## init

*init* _DATA_ [_OPTION_]...

Look at a source, and print a commented job that trains on it. _DATA_ is a
folder of pictures or sounds, an IDX, NumPy or CSV file, or record files: one, a
folder or a quoted glob. *init* reads the headers or labels of all examples,
decodes a sample, and times the network on this machine. With *--json*, the text
is the member *job*. Where the data can be read in several ways, a warning names
the option that settles it.

*--task* *classify*|*multilabel*|*segment*|*restore*|*regress*
	What to learn.

*--label* _COLUMN_
	The target: a column, by name or by position from 1, or a record's feature.
	For *regress* and *multilabel*, a list of columns.

*--labels* _FILE.csv_
	A table of file names and their targets.

*--label-pattern* _REGEX_
	The first group in each file's name is its class.

*--group* _REGEX_
	Files whose first group is equal stay in one split.

*--header* *yes*|*no*
	Whether a table's first row names its columns. By default it does, unless it
	looks like the other rows.

*--decimal-mark* *point*|*comma*
	How to read 1,234 where no other number in the table shows it.

*--targets* _SOURCE_
	The masks, clean pictures or sounds that are paired with the data.

*--ignore* _VALUE_
	The value, or the colour _R,G,B_, that means "not labelled" in masks.

*--scale* _N_
	Learn to enlarge _N_ times, from sharp pictures alone.

*--noisy*
	Learn to denoise from noisy pictures alone, by *pixel_pairs*. Sounds, raw
	records and pictures under 16 pixels get *blind_spot* instead.

*--model* _NAME_|_FOLDER_|*none*
	The pretrained model to start from. *init* fetches it if it must.

*--minutes* _N_
	The time that the whole run may take on this machine, import and evaluations
	included. The default is 4, and fractions are allowed.

Without options, *init* goes by these rules. Letter case in names does not
matter, and the job's first lines say what was left out.

Splits
	Folders or files with train, val, validation or test in their names are those
	splits, and so is t10k beside train. A folder that only wraps another is
	passed through. Folders of pictures whose names differ by more than such a
	word, as toy_train and test_tube do, are classes.

	Without a test split, examples are held out by content, so that copies stay
	together. They are held out by name only if there are no copies, and holding
	out by content would leave a rare class out of the test data.

	From 100 examples up, a classifier or a regression also holds out validation
	data. The finished run uses its best checkpoint only if there are 300
	validation examples or more. With fewer, one is too often best by luck.

Pairs
	The words noisy and clean, input and target, images and masks, or lr and hr
	mark pairs, as two folders or within the files' names. A target may be a whole
	number of times larger than its input.

Masks
	Targets are masks if they have areas of at most 64 different values, or are
	black and white with thin grey edges. All of them are read, to find the
	classes and their coding. A JPEG beside a lossless picture of the same name is
	a picture and its mask; in class folders, that needs *--task segment*.
	*--task classify* leaves out masks named like 1_mask.png.

Tables
	The target is the column whose name holds label, target or class, or is y, and
	otherwise the last. The inputs are the columns of numbers or of fewer than 64
	different words, but for ids. *multilabel* takes a label table's columns of
	two values, or else one column of lists. Among numbered classes, a word that
	recurs, such as 3+, is a class too, while NA and ? mark missing labels.
	Targets with a unit, such as 12%, are refused.

Arrays and records
	Targets that are one-hot or small whole numbers give a classifier, and others
	a regression. A record's target is found by name, as in a table. Features such
	as height, width and depth give the shape of raw bytes or a list. Without
	them, *init* infers shape and type from the values; TensorBoard shows the
	inputs as the model gets them, so look there if in doubt.

Pictures and sounds
	A second or fourth channel, such as alpha, is kept if it varies in most
	pictures, or is all that varies in one. Pictures are not mirrored in training
	if the sample shows that a mirror would change their class. *pages*, *nodata*,
	*resample* and *trim* are set where the files need them, and *on_error = skip*,
	with a warning, if some files cannot be used. A restorer for pictures of more
	than 8 bits that differ much in brightness gets *normalize = percentile*,
	unless it adds its own noise.

## pull

*pull* _MODEL_ [*--revision* _REVISION_]

Download a pretrained model, such as timm/resnet18.a1_in1k, into the Hugging
Face cache, and print its folder, which with *--json* is the member *folder*.
With *--job*, it goes into the services' cache, _/var/cache/trainerd_.

The cache is laid out as Hugging Face's own clients do it, so each finds what
the other fetched. A broken download is resumed, and a file gets its name only
once it matches the hub's checksum. Run again, *pull* follows the hub's newest
commit and repairs a damaged file. If the hub is out of reach, it says so within
seconds, and uses the cache if that has the model. A file may have up to 16 GiB.

The exit status is 65 if the hub refuses or a checksum is wrong, and 74 if the
hub is out of reach or the download breaks off. See also *ENVIRONMENT*.

## check

*check* *-c* _JOB_

Read the job and all its data without training. Print each layer's shape and
parameters, an upper estimate of the memory for training, the examples in each
class of each split, and every problem. The run directory is not touched: data
is imported into *$TMPDIR*, or _/var/tmp_, and removed. If the job file itself
has errors, *check* lists those and reads no data.

An error would stop the daemon, and gives the daemon's exit status, 65 or 78.
These are errors: a missing source; fewer examples than a batch; a bad file, row
or record, unless *on_error = skip*; a byte count that fits another type or
shape; a label out of range; layers that do not fit; too little memory; a layer
that *init_from* cannot match.

A warning leaves the status 0. These are warnings: data that is sorted by class
and that the queue cannot mix; labels that start at 1; an empty, tiny or
dominant class; height and width swapped; a file that is not what its name says;
equal pictures or sounds in two splits, unless both name the same source; a key
without effect; a change that needs *--fresh*.

Of problems that differ only in their numbers, it prints 20. *--json* lists the
first 1,000 bad items of each split, and has these members:

*input_shape*
	A list: [height, width, channels], or [values].

*layers*
	The *name*, *type*, *shape* and *parameters* of each; null if they do not fit.

*parameters*, *memory_bytes*, *classes*
	Two numbers, or null; and the classes' names, in order.

*train*, *validation*, *test*
	*examples* and *class_counts*; null if the split is absent or unreadable.

*problems*, *errors*, *warnings*
	The *severity* (*error* or *warning*) and *message* of each problem; and how
	many there are of each kind, listed or not.

## inspect

*inspect* _PATH_...

List the features of record files, folders or globs, or the variables of a
checkpoint or run directory. All of it is read and verified. Damage is named
after the listing, and the exit status is 65. With *--json*, *kind* is
*checkpoint* or *records*.

A checkpoint
	has *checkpoint* (its prefix), *step*, *parameters* (floating-point values
	outside the optimizer's slots), *variables*, and *job*, the text of its job
	file. What it lacks is null. A variable has *name*, *key* (as stored),
	*python_name*, *type*, *shape* and *slot*.

Records
	have *files*, *compression*, *records* and up to 10,000 *features*. A feature
	has *name*, *type*, *records* and *count*. One of numbers adds *values*. One of
	bytes adds *size_bytes* and, where they apply, *formats*, *height*, *width*,
	*channels* and a sample *text*. Each measure is [least, most].

## import

*import* *-c* _JOB_ *--out* _DIR_

Write the job's data as TFRecord shards, _train-00000-of-0000N.tfrecords_ and
likewise for validation and test. *trainerd-run*(5) describes the records. The
shards do not hold the classes' names, so those are printed. The same job trains
on them with *train* and *test* set to _DIR_. A second import replaces them, and
no other file is ever replaced. *--json* gives *classes*, *skipped_files*, and
*examples* and *shards* for each split.

## batches

*batches* *-c* _JOB_ [*--steps* _N_] [*--out* _DIR_]

Run the training pipeline alone, to the job's *num_epochs* or *max_steps*, or
for one epoch if it has neither. *--steps* takes the place of *max_steps*. It
reports *examples*, *batches*, *examples_per_second* and *skipped_records*.

*--out* writes the values that a fresh run would train on, after cropping,
augmentation and scaling. _inputs.npy_ is float32 [n, ...shape]. _targets.npy_
is int64 [n] for classes, and otherwise float32 [n, ...shape].

# USING A TRAINED MODEL

These commands need no daemon. They use the run's newest good checkpoint, or its
best if it finished under *use = best* in *[evaluate]*. While a retraining by
*start = auto* is unfinished or rejected, they use the run before it.

*--best*
	Use the checkpoint with the best *[evaluate] metric*.

*--checkpoint* _PREFIX_
	Use this checkpoint. One of its files, its folder, a run directory or a
	SavedModel folder will do too. A folder stands for its newest checkpoint.

With one of trainerd's own checkpoints, *-c* _JOB_ contributes only *[data]*,
and *dir*, *threads* and *kernels* of *[run]*. That is the way to say that the
data has moved. If the job describes another network or preprocessing, a warning
says so. With a checkpoint that TensorFlow wrote, *-c* _JOB_ describes the
network, and variables are matched as for *init_from*. If that job sets
*moving_average*, the checkpoint's averages are taken.

## evaluate

*evaluate* [*--data* _SOURCE_ [*--targets* _SOURCE_]] [*--list* _FILE.csv_] [*--recall* _CLASS_=_R_]

Measure the model on the job's test data, or else its validation data. Above 16
classes, the ten commonest mistakes replace the confusion matrix.

*--data* _SOURCE_
	Measure on this source, read with the job's keys. Class folders keep the
	numbers that they had in training, even if some are missing. What the run has
	not imported is imported into *$TMPDIR*, or _/var/tmp_, and removed again.

*--targets* _SOURCE_
	The partners of those pictures or sounds, a table of their labels, or an
	array's labels.

*--list* _FILE.csv_
	Write each example's *name*, *target*, *answer* and *loss*, in the order of the
	source. Several labels or numbers share a cell, with semicolons between them.
	For pictures, sounds and masks, the target and the answer are empty. The list
	replaces an earlier one, but never a source, a picture or a sound.

*--recall* _CLASS_=_R_
	Find the highest threshold that catches the share _R_ of the class.

*--arithmetic* *float32*|*bfloat16*
	As in *predict*. In float32 the figures are those of the run's own evaluations.

Imports do not store names, so *--list*, *--recall* and *compare* import the
data again. They refuse record files of which *on_error = skip* leaves out
records that do not suit the job. *--json* has these members:

*checkpoint*, *step*, *data*, *split*
	What was measured. *split* is null with *--data*.

*examples*, *skipped_records*, *loss*
	The loss is the mean, without L2, class weights and label smoothing.

*accuracy*, *balanced_accuracy*
	The second is the mean recall of the classes that occur.

*auroc*
	For two classes, if both occur: how often an example of one class scores higher
	for it than an example of the other. A tie counts half.

*classes*, *precision*, *recall*
	A value for each class. A ratio with nothing to count is null. With several
	labels, a label counts from a probability above 0.5.

*confusion_matrix*
	A row for each true class. It is null above 256 classes.

*threshold*, *precision_at_threshold*, *recall_at_threshold*
	With *--recall*.

*iou*, *dice*, *mean_iou*, *mean_dice*
	For masks: a list by class, and its mean. They add up the pixels of all
	pictures, as scikit-learn's jaccard_score and f1_score do. The means leave out
	a class that is neither in the masks nor in the answers.

*mean_average_precision*
	For several labels, as in scikit-learn. It leaves out classes that no example
	has.

*psnr*
	For pictures and sounds: the mean over examples, in dB. Outputs are clipped to
	*range* (for sound, -1 to 1), whose width is the peak. With *clip = no* they
	are clipped only where their type would clip them. A perfect example counts as
	100.

*peak*, *baseline*, *baseline_psnr*
	That peak in stored units, and the PSNR of the *input* itself or of its
	*bicubic* enlargement, where the shapes allow it.

## compare

*compare* _RUN_ _RUN_ [*--data* _SOURCE_ [*--targets* _SOURCE_]]

Measure two runs' models on the same examples, by the first's metric. Show the
verdicts that changed, and a 95% interval for the difference. For accuracy that
is Agresti and Min's interval for paired proportions. For other metrics it is a
jackknife over up to 100 groups of examples, and needs at least ten. Losses
compare only if they are of one kind, and the second is brought to the scale of
the first's targets.

*--json* gives *data*, *examples*, *metric*, *first* and *second* (each with
*run*, *checkpoint* and *figure*), *difference* (the first less the second),
*interval*, *beyond_chance* and *no_worse*. For classes and labels, *changed*
lists the examples whose verdicts differ, with *file*, *index*, *target*,
*first* and *second*.

## report

*report* *--out* _FILE.html_ [*--data* _SOURCE_ [*--targets* _SOURCE_]]

Write one page that needs no other file. The model is measured as by *evaluate*.
A job without held-out data is measured on its training data, with a warning. Up
to 50 classes get a confusion matrix, and a chart of the false alarms that a
given recall costs. The data is described as it is now. Equal fingerprints in
two reports mean the same weights, or the same examples.

A trained model has learned its wrong labels too, so it is a poor judge of them.
To find doubtful labels, each example passes through the job's pretrained
network with its original weights, and the means of the last two stages are its
features. Two judges then vote on each example without seeing its label: a
linear layer that is fitted to all the other examples, and the ten most similar
examples. A label is doubtful if another class gets more of the vote. The first
10,000 examples are checked, beginning with the training data, and the page
shows 50.

If the original weights have left the cache, the trained ones are used; *pull*
fetches them again. A model without a pretrained network is judged by what its
last layer reads. Both find fewer wrong labels, and the page says which was
used.

*--json* writes the page too. It prints the members of *evaluate*, and these:

*out*, *metric*, *trivial_baseline*
	The page's path, the member that the verdict is about, and what the baseline
	scores.

*worst_examples*
	Those on the page, each with its *file* and its figure. A classifier adds
	*label* and *class*.

*doubtful_labels*
	All of them, likeliest first: *file*, *split*, *label*, *suggested*, and
	*doubt*, from 0 to about 1.

*checked_labels*, *label_features*
	How many were checked, and by which features: *pretrained*, *fine_tuned*,
	*trained* or *input*.

*shared_copies*
	Each has *file*, *split*, *same_as* and *same_as_split*.

## predict

*predict* _FILE_OR_FOLDER_... [_OPTION_]...

Apply the model to pictures, sounds, tables, records or arrays. Folders are
searched as on import. A file, page, record or row that cannot be used is named
on standard error (at most 20 for a file), the rest are done, and the exit
status is 65. A TIFF with a bad page gets no output. A failure to write ends the
command with 74.

*--all*
	Add a column with each class's probability.

*--threshold* _CLASS_=_P_
	Answer that class from a probability of _P_ up, and below it the likeliest of
	the others.

*--arithmetic* *float32*|*bfloat16*
	With *bfloat16*, the factors of products are rounded to 16 bits in the layers
	where that is faster. Sums stay float32. It needs AVX-512 BF16 or AMX; without
	them the command computes in float32, and says so. The default is *float32*,
	whatever the precision of training.

*--out* _DIR_
	Where pictures, masks and sounds go.

*--skip-existing*
	Keep the outputs that are already there. _DIR_ may then lie inside an input
	folder, as nothing in it is taken for an input.

*--watch*
	Go on with each file that arrives in the folders, or in their subfolders.

Classes and numbers
	are printed as CSV, in the order of the operands and, within a folder, of the
	names. The target's scaling is undone, and the job's target columns name the
	outputs. Where a file holds many examples, a number follows its name. A TIFF's
	pages and a table's rows count from 1, and records and an array's items from 0.
	A bad row keeps its number and gets no line.

	A path that a spreadsheet would take for a formula is printed with ./ before
	it, and such a class or column name with an apostrophe, unless it is a plain
	number. *evaluate --list* does the same.

Pictures and sounds
	go into _DIR_, with the input's stem and the subfolders that it has below its
	operand. A TIFF gives a TIFF of the same sample type, with every page. Any
	other picture gives an upright PNG of 8 or 16 bits, and a sound a 16-bit WAV.
	Records and arrays give a folder named after the file, with 000000.png and so
	on.

	Integers are rounded, and clipped at *full_scale* unless *clip = no*. A
	warning names each file that is clipped, or whose own values pass
	*full_scale*. If the targets were floats, or *[target]* has its own *raw_type*
	or a *full_scale* that needs 16 bits, the output has that type. What PNG
	cannot hold becomes TIFF.

	A TIFF keeps its resolution, scaled if the model enlarges, and the way its
	channels are stored. It keeps ImageJ's axes, unit and spacing; such a stack is
	compressed with Deflate, and other files are not compressed. Any other
	description, such as OME's, is kept if the size and type of the pages are
	unchanged. Other formats keep no metadata.

	Each file appears whole or not at all, and replaces an earlier result. Before
	writing anything, *predict* refuses two inputs with one output, such as a.jpg
	and a.png (exit status 65). It also refuses an output that would replace an
	input, by whatever link, or a file of the job's data (64).

JSON
	has *checkpoint*, *step*, *predictions*, *errors* and *skipped_existing*. A
	prediction has *file*, an *index* where the CSV would have a number, and then
	*class* and *probability*, or *outputs* (a list of numbers), or *output* (the
	path written). *--all* adds *probabilities*, by class. The object is built in
	memory, so prefer CSV for millions of rows. In a path, control characters and
	bytes that are not UTF-8 are written as \\xNN, and so is a backslash that would
	be mistaken for the start of that.

Watching
	prints a line for each file at once: the usual CSV, or file,output for a model
	that writes into _DIR_. With *--json*, each line is one prediction, or a *file*
	with its *error*. A bad file is named and passed over. SIGTERM or SIGINT ends
	the command with status 0.

	A file is complete when it is renamed into the folder, or closed by its
	writer. One that was found otherwise, as at the start, must stay unchanged for
	a second. One that seems damaged is given three seconds to grow. Junk, notes,
	names that end in .part or .tmp, and _DIR_ are passed over. On a network
	share, files from other machines are found by reading the folder every few
	seconds.

	A file is judged once, unless it is changed or renamed. Of two files with one
	output, the later replaces the earlier's. When the model in use changes, the
	next file gets the new one. If that has other classes, a warning says so, and
	the old one stays until the command is started again.

## export

*export* *--out* _FILE.onnx_ [*--preprocess*]

Write the network as it is used for inference: without dropout, with the moving
statistics, and with the moving averages if the job keeps them. The file uses
opset 13, or 14 if the network has *hard_swish*, and may have up to 2 GiB.
An existing file is replaced only if its name
ends in .onnx. *--json* gives *out*, *size_bytes*, *free_size*, *metadata*,
*checkpoint* and *step*. The tensors are:

*input*
	float32 [batch, ...shape], channels last and already scaled, as *batches --out*
	writes it.

*output*
	The last layer's values, in the target's shape; a classifier's logits.

*probabilities*
	Their softmax, for a classifier or at each pixel of a mask; their sigmoid, for
	several labels.

The batch size is free. So are height and width, unless a *dense* layer or a
flat target depends on them. A network that joins branches of different strides,
such as a U-Net, needs sizes that its strides divide. If its output is as large
as its input, or a whole number of times larger, the file pads the input as
*predict* does, and takes any size. Each value in the file's metadata is JSON:

*classes*
	A classifier's class names in order, or their numbers as strings.

*preprocessing*
	The job's *[input]*, with *auto* filled in: *feature*, *shape*, *fit*,
	*sample_rate*, *raw_type*, *full_scale*, *range*, *mean*, *stddev*, and perhaps
	*normalize* with its *percentiles*. *raw_type* is the type that the first
	training example really had. A null *full_scale* is the maximum of that type;
	floats and CSV cells then skip the mapping onto *range*.

*postprocessing*
	The same for a *[target]* that is not classes, without *fit*. Undo it on
	*output*.

*step*, *format_version*
	The checkpoint's step, or null; and 1.

With *--preprocess*, the graph does all that *predict* does after decoding: the
conversion between grey and colour, the *fit* with its antialiasing and
rounding, *normalize*, and the scaling. *input* is then one upright picture, [1,
height, width, channels], of *raw_type*, and *preprocessing* has *in_graph* set
to true. Models of sounds and tables are refused.

The picture may have any size that *predict* takes. So a classifier with *fit =
exact* needs its own size, and one with *crop* at least that. It may be grey or
RGB, with or without alpha; a model of more channels needs its own number. The
outputs are as without the option, so a picture or mask is not scaled back, and
keeps the bars of *pad*. Under *normalize = percentile*, a model that makes
pictures also gives *levels*: the two stored values that the ends of *range*
stand for in this picture.

## serve

*serve* [*--listen* _HOST:PORT_] [*--name* _NAME_] [*--threshold* _CLASS=P_] [*--wait*]

Answer over HTTP. There is no password and no TLS. A request never names a file
on the server, and the server writes none.

*--listen* _HOST:PORT_
	The default is 127.0.0.1:8000. An IPv6 address goes in brackets. Port 0 takes
	any free port, and the log names it.

*--name* _NAME_
	The model's name in paths. By default it is that of the job or the run
	directory, or "model" with *--checkpoint*.

*--threshold* _CLASS=P_
	As in *predict*. It applies to /predict, and leaves tensors alone.

*--wait*
	If the run has no model yet, wait for its first checkpoint before listening,
	instead of exiting with status 65.

*--arithmetic* *float32*|*bfloat16*
	As in *predict*. Tensors are float32 in both.

These are the requests. Those under /v2 are the Open Inference Protocol.

POST /predict
	Takes the bytes of one picture, sound or CSV table, whatever the Content-Type.
	Answers as *predict --json* does, or with the file that *predict --out* would
	write, as image/png, image/tiff or audio/wav. One bad page or row fails the
	whole request.

GET /v2
	The server's name, version and extensions.

GET /v2/health/live, /v2/health/ready, /v2/models/_NAME_/ready
	Always 200, since nothing listens until the model is loaded.

GET /v2/models/_NAME_
	The tensors' names and shapes, the *classes*, and *checkpoint* and *step* in
	*parameters*. /versions/1 may follow the name, and means the model in use.

POST /v2/models/_NAME_/infer
	Takes and gives the tensors of *export*, as FP32, with the same *parameters*.
	They travel as JSON, where an output that is not finite becomes null, or by the
	binary tensor extension, which is much faster.

The server looks for a new model four times a second, unless *--checkpoint*
fixes it. During a first run it follows each checkpoint. Requests that have
begun finish with the old model. If the new one cannot be loaded, or lacks the
threshold's class, the old one stays and the log says why. On SIGTERM or SIGINT
it takes no more connections, gives the requests under way five seconds, and
exits 0.

A connection that is idle for a minute is closed, and so is one that reads its
reply too slowly. A refusal is a JSON object with the member *error*:

*400*
	A bad file, broken JSON, or a wrong name, shape or type.

*404*, *405*
	An unknown path or model, or the wrong method.

*408*
	Headers that take 10 seconds, or a body that stops for 10 seconds or falls that
	far behind 16 KiB a second.

*413*
	A body above 64 MiB, or JSON above 16 MiB. A file of more than 10,000 rows or
	pages, or 200 million decoded values. An output tensor of more than 4 million
	values in JSON, or 32 million in binary.

*415*
	A compressed body.

*503*
	More than 256 connections, or more than 512 MiB of bodies and replies at once.

# ENVIRONMENT

These apply to *pull* and *init*, the only commands that download.

*HF_HUB_CACHE*, *HF_HOME*
	Where the cache is. The first defaults to _$HF_HOME/hub_, and the second to
	_huggingface_ in *$XDG_CACHE_HOME* or _~/.cache_.

*HF_ENDPOINT*
	The hub, or a mirror of it. The default is https://huggingface.co.

*HF_TOKEN*
	The token for a private or gated model; by default the file _$HF_HOME/token_.
	It is sent to the endpoint alone, never to a host that it redirects to.

*HF_HUB_OFFLINE*
	With 1, only the cache is used.

*HF_HUB_ETAG_TIMEOUT*
	Seconds to wait for an answer; for the first, at most 10. The default is 5 for
	the first, and then 30.

*HF_HUB_DOWNLOAD_TIMEOUT*
	Seconds for which a download may stall. The default is 30.

*https_proxy*, *no_proxy*, *SSL_CERT_FILE*
	As for *curl*(1).

# EXIT STATUS

*0*
	Success: *status* printed something, *stop* left no daemon (even if there
	was none), *wait* saw the job finish.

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

*trainerd*(8), *trainerd.conf*(5), *trainerd-data*(5), *trainerd-run*(5), and
the manual in _/usr/share/doc/trainerd_
