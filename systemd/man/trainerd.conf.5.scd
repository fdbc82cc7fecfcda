trainerd.conf(5)

# NAME

trainerd.conf - the job file of trainerd

# SYNOPSIS

_/etc/trainerd/trainerd.conf_, _/etc/trainerd/NAME.conf_, or any file given to
*trainerd -c*

# DESCRIPTION

A job file says what to train on, the network, and how to train it. *trainctl
init* writes one for your data, and *trainctl check* tests one without training.

The file is INI, in UTF-8, of up to 1 MiB. A line is a *[section]* or *key =
value*, and indentation means nothing. A comment starts with *#* or *;*, at the
start of a line or after a space. Within a quoted value, *\\xNN* is a byte. An
empty value unsets a key. An unknown or repeated key is an error.

Section names, keys and keywords ignore case. Each of up to 1024 layers is a
section *[layer* _NAME_*]*, and they run in that order. Their names keep their
case, are made of letters, digits, *\_* and *-*, and are not *input* or
*trainerd*.

Relative paths start at the job file's folder, or with *--set* at the current
one.

# KEYS

Each key is followed by its default, and by what a new value needs in a run that
has begun:

*live*
	Applies between two steps, through *trainctl set* or *trainctl reload*.

*restart*
	Applies when the job is started again, and the run goes on.

*fresh*
	Needs *trainerd --fresh* or *--warm*.

; From here on, config/option.c is the source: build the target job-reference.

## [run]

*dir* (*$STATE\_DIRECTORY*, else *./runs/* and the job file's stem; restart)
	The run directory, which holds events, checkpoints and imported records.
	Takes a path.

*start* (*resume*; restart)
	With *auto*, a finished run whose job or data has changed starts fresh by itself.
	Takes *resume* or *auto*.

*promote* (*always*; restart)
	With *better*, a model that *start = auto* trains goes into use only if it is no worse than the one in use.
	Takes *always* or *better*.

*seed* (*1*; fresh)
	Decides the initial weights, the order of examples, dropout and augmentation.
	Takes a whole number from 0 to 2^64 - 1.

*threads* (*auto*; restart)
	Threads that compute; *auto* is the CPUs that affinity and cgroup allow.
	Takes a whole number from 1 to 1024, or *auto*.

*kernels* (*auto*; restart)
	The instruction set to compute with; *auto* is the fastest that the CPU has.
	Takes *auto*, *portable*, *avx2*, *avx512* or *neon*.

## [data]

*train* (required; restart)
	The training data: a record file, folder or glob, a folder of images or sounds, an IDX or NumPy file, or a CSV file.
	Takes a path or glob.

*train\_targets* (unset; restart)
	The targets of *train*: files that are paired with its own by name, or a CSV file that names them and has the columns of *[target] feature*.
	Takes a path or glob.

*validation* (unset; restart)
	The data for evaluations during the run.
	Takes a path or glob.

*validation\_targets* (unset; restart)
	The targets of *validation*. Only with *validation*.
	Takes a path or glob.

*test* (unset; restart)
	The data for the evaluation that ends a finished run, and for the others if there is no *validation*.
	Takes a path or glob.

*test\_targets* (unset; restart)
	The targets of *test*. Only with *test*.
	Takes a path or glob.

*pair* (unset; restart)
	Two patterns, such as *\*\_noisy \*\_clean*, for inputs and targets whose names differ.
	Takes text.

*label\_pattern* (unset; fresh)
	A regular expression whose first group in each file's name is its class.
	Takes text.

*pages* (*examples*; fresh)
	With *channels*, the pages of a TIFF that are the channels of one picture make one example.
	Takes *examples* or *channels*.

*nodata* (*keep*; fresh)
	With *fill*, the pixels that a TIFF marks as having no data get the mean of the rest.
	Takes *keep* or *fill*.

*test\_fraction* (*0*; fresh)
	The share of *train* to hold out as test data. A hash of name or content chooses, so new files never move old ones.
	Takes a number from 0 to below 1.

*validation\_fraction* (*0*; fresh)
	The share of *train* to hold out as validation data. It never moves test examples.
	Takes a number from 0 to below 1.

*split\_by* (*name*; fresh)
	What that hash covers. With *content*, copies of a file stay in one split, and renaming or relabelling moves nothing.
	Takes *name* or *content*.

*group* (unset; fresh)
	A regular expression. Files in whose names its first group is equal, such as those of one patient, stay in one split.
	Takes text.

*header* (*yes*; fresh)
	Whether CSV files name their columns. With *no*, the columns are numbered from 1.
	Takes *yes* or *no*.

*decimal\_mark* (*auto*; fresh)
	The decimal mark in CSV files. Once it is given, the other mark separates thousands.
	Takes *auto*, *point* or *comma*.

*on\_error* (*stop*; restart)
	What a corrupt record or an unreadable file does to the job.
	Takes *stop* or *skip*.

## [input]

*feature* (*image\_raw*; fresh)
	The feature of each record that holds the input, or a list of features or of CSV columns.
	Takes text.

*categories* (unset; fresh)
	For CSV columns of words, a list such as *wood=oak, wood=pine*. Each is one value of the input, which is 1 where the column has that word.
	Takes text.

*shape* (required; fresh)
	Height, width and channels (*28x28x1*), or a number of values. Sound is *1x8000x1*.
	Takes *HxWxC*, *HxW* or *N*, up to 256 megapixels.

*sample\_rate* (unset; fresh)
	Samples per second. It marks the input as sound.
	Takes a whole number from 1 to 10000000.

*resample* (*no*; fresh)
	Whether a sound file of another rate is converted to *sample\_rate*, or refused.
	Takes *yes* or *no*.

*raw\_type* (*uint8*; fresh)
	The type of the numbers in a feature of raw bytes.
	Takes *uint8*, *int8*, *uint16*, *int16*, *uint32*, *int32*, *int64*, *float16*, *float32* or *float64*.

*full\_scale* (the type's maximum; fresh)
	The stored value that becomes the top of *range*: 4095 for a 12-bit camera. Floats, lists and CSV cells are mapped onto *range* only if it is given.
	Takes a number above 0.

*range* (*0 1*; fresh)
	What 0 and *full\_scale* become.
	Takes two numbers, the lower first.

*mean* (unset; fresh)
	Subtracted after the mapping onto *range*; *auto* measures the training data.
	Takes a number, one per channel, or *auto*.

*stddev* (unset; fresh)
	Divides what *mean* leaves; *auto* measures the training data.
	Takes a number above 0, one per channel, or *auto*.

*normalize* (*none*; fresh)
	With *percentile*, each picture's own 1st and 99.8th percentiles become the ends of *range*. A target picture is stretched alike, which *predict* undoes.
	Takes *none* or *percentile*.

*fit* (*exact*; fresh)
	Whether an image of another size is refused, is stretched, or has windows cut from it. *pad* and *center\_crop* scale it and keep its aspect ratio.
	Takes *exact*, *resize*, *crop*, *pad* or *center\_crop*.

*crops* (*1*; fresh)
	Windows cut from each decoded image in training. Only with *fit = crop*.
	Takes a whole number from 1 to 65536.

## [target]

*source* (*data*; fresh)
	With *input*, the target is the input as it was before noise, blur, *shrink* and *blind\_spot*, or what *pixel\_pairs* makes of it.
	Takes *data* or *input*.

*feature* (*label*; fresh)
	The feature of each record that holds the target, or a list of CSV columns. Only with *source = data*.
	Takes text.

*classes* (unset; fresh)
	The number of classes. Labels count from 0.
	Takes a whole number from 2 to 1000000.

*kind* (*class* with *classes*, else *values*; fresh)
	What the model gives for an example: one of *classes*, values of a *shape*, any number of *classes*, or one of *classes* for each pixel.
	Takes *class*, *values*, *labels* or *mask*.

*class\_names* (*exact*; fresh)
	With *folded*, names that differ only in letter case or Unicode form are one class. Only with one class for each example.
	Takes *exact* or *folded*.

*mask\_values* (the classes' numbers, or 0 and 255 for two; fresh)
	The value or the colour that stands for each class in the masks. Only with *kind = mask*.
	Takes for each class, a whole number from 0 to 65535 or *R,G,B*.

*ignore* (unset; fresh)
	The value or the colour of the pixels that are not labelled. Only with *kind = mask*.
	Takes one whole number from 0 to 65535, or *R,G,B*.

*shape* (with *source = input*, the input's times *shrink*; for a mask, its height and width; fresh)
	The shape of a target that is an image, a sound or numbers.
	Takes *HxWxC*, *HxW* or *N*, up to 256 megapixels.

*sample\_rate* (the input's; fresh)
	As in *[input]*. Only with a target that is not *classes*.
	Takes a whole number from 1 to 10000000.

*resample* (the input's; fresh)
	As in *[input]*. Only with a target that is not *classes*.
	Takes *yes* or *no*.

*raw\_type* (the input's; *uint8* with *classes*; fresh)
	As in *[input]*.
	Takes *uint8*, *int8*, *uint16*, *int16*, *uint32*, *int32*, *int64*, *float16*, *float32* or *float64*.

*full\_scale* (the input's; fresh)
	As in *[input]*. Only with a target that is not *classes*.
	Takes a number above 0.

*range* (the input's; fresh)
	As in *[input]*. Only with a target that is not *classes*.
	Takes two numbers, the lower first.

*mean* (the input's; fresh)
	As in *[input]*. Only with a target that is not *classes*.
	Takes a number, one per channel, or *auto*.

*stddev* (the input's; fresh)
	As in *[input]*. Only with a target that is not *classes*.
	Takes a number above 0, one per channel, or *auto*.

*trim* (*no*; fresh)
	Whether paired files lose the last rows and columns by which a larger target misses being a whole multiple of its input. Only with a target that is not *classes*.
	Takes *yes* or *no*.

*clip* (*yes*; fresh)
	Whether *predict* and PSNR cut values off at *full\_scale*. Only with a target that is not *classes*.
	Takes *yes* or *no*.

## [augment]

*flip* (*none*; fresh)
	Mirrors examples at random.
	Takes *none*, *horizontal*, *vertical* or *both*.

*rotate90* (*no*; fresh)
	Turns square examples by a random number of quarter turns.
	Takes *yes* or *no*.

*shift* (*0*; fresh)
	Moves examples at random by up to this many pixels.
	Takes a whole number of at least 0.

*rotate* (*0*; fresh)
	Turns examples at random by up to this many degrees, either way.
	Takes a number from 0 to 180.

*zoom* (*0*; fresh)
	Scales examples by a random factor: 0.2 gives from 0.8 to 1.2.
	Takes a number from 0 to below 1.

*brightness* (*0*; fresh)
	Multiplies the values by a random factor, as for *zoom*.
	Takes a number from 0 to 1.

*contrast* (*0*; fresh)
	Likewise for each value's distance from its channel's mean.
	Takes a number from 0 to 1.

*saturation* (*0*; fresh)
	Likewise for each colour's distance from its grey. Only with an input of 3 or 4 channels.
	Takes a number from 0 to 1.

*recolor\_target* (*yes* if it has as many channels as the input; fresh)
	Whether those three also change a target that is a picture. Only with *brightness*, *contrast* or *saturation*, and a target that is not *classes*.
	Takes *yes* or *no*.

*blur* (*0*; fresh)
	Blurs the input with a Gaussian of a random deviation, up to this many pixels.
	Takes a number from 0 to 10.

*noise* (*0*; fresh)
	The deviation of Gaussian noise, in 255ths of full scale. It goes on the input only and is not clipped.
	Takes a number of at least 0.

*shrink* (*1*; fresh)
	Makes the input by shrinking the picture so many times, with a bicubic filter. *[input] shape* is the small size.
	Takes a whole number from 1 to 16.

*blind\_spot* (*0*; fresh)
	The share of the input's pixels to hide. The loss counts only those, so that noisy pictures alone teach denoising.
	Takes a number from 0 to 0.5.

*pixel\_pairs* (*no*; fresh)
	Takes every second row and column as the input, and makes the target from the pixels between, so that noisy pictures alone teach denoising. Windows are twice *[input] shape*.
	Takes *yes* or *no*.

## [pipeline]

*batch\_size* (*32*; fresh)
	Examples per step, over all MPI ranks.
	Takes a whole number from 1 to 10000000.

*num\_epochs* (no limit; restart)
	Passes over the training data.
	Takes a whole number of at least 1.

*num\_threads* (*auto*; restart)
	Threads that read and decode records; *auto* is as many as *threads*, up to 16.
	Takes a whole number from 1 to 256, or *auto*.

*shuffle* (*yes*; fresh)
	With *no*, examples keep their file and row order throughout, import included.
	Takes *yes* or *no*.

*min\_after\_dequeue* (*1000*; fresh)
	Examples that stay in the shuffle queue after a draw: more of them mix better. Only with *shuffle = yes*.
	Takes a whole number from 0 to 1000000000.

*capacity* (*min\_after\_dequeue* and three batches, or up to 1024 small examples; restart)
	The size of the queue. What exceeds *min\_after\_dequeue* is prefetch.
	Takes a whole number of at least 1.

*allow\_smaller\_final\_batch* (*no*; fresh)
	Trains on the last examples even if they do not fill a batch.
	Takes *yes* or *no*.

*balance* (*0*; fresh)
	Leaves examples of common classes out of each pass: a class's share of the batches follows its size to the power of 1 - *balance*. Only with one class for each example.
	Takes a number from 0 to 1.

*kept\_features\_mb* (*1024*; restart)
	MiB for keeping what frozen layers make of each example. It changes no result.
	Takes a whole number from 0 to 1000000000.

## [layer NAME]

*type* (required; fresh)
	What the layer computes.
	Takes *dense*, *conv2d*, *conv2d\_transpose*, *max\_pool*, *avg\_pool*, *global\_max\_pool*, *global\_avg\_pool*, *dropout*, *batch\_norm*, *add*, *concat*, *layer\_norm*, *multiply*, *scale*, *upsample*, *pixel\_shuffle* or *pretrained*.

*from* (the previous layer; fresh)
	The earlier layer, or *input*, that feeds it. *add* and *concat* take two or more, and *multiply* takes two. *NAME.8* is a pretrained layer's feature map of stride 8.
	Takes names of earlier layers, or *input*.

*model* (required; fresh)
	A model in the Hugging Face cache, such as *timm/resnet18.a1\_in1k*, or a folder with its *config.json* and *model.safetensors*. For *pretrained*.
	Takes text.

*revision* (*main*; fresh)
	The branch, tag or commit of a model in the cache. For *pretrained*.
	Takes text.

*freeze\_stride* (*0*; fresh)
	Training leaves the stages up to the feature map of this stride as they start. For *pretrained*.
	Takes a whole number from 0 to 1024.

*units* (required; fresh)
	The number of outputs. The input is flattened in height, width, channel order. For *dense*.
	Takes a whole number from 1 to 100000000.

*filters* (required; fresh)
	The number of output channels. For *conv2d* and *conv2d\_transpose*.
	Takes a whole number from 1 to 1000000.

*kernel* (required; fresh)
	The size of each filter: *5* or *1x9*. For *conv2d* and *conv2d\_transpose*.
	Takes *N* or *HxW*, each from 1 to 32768.

*size* (required; fresh)
	The size of the window. For *max\_pool* and *avg\_pool*.
	Takes *N* or *HxW*, each from 1 to 32768.

*stride* (*1*; for pools, *size*; fresh)
	The distance between windows. For *conv2d\_transpose*, the factor of enlargement. For *conv2d*, *conv2d\_transpose*, *max\_pool* and *avg\_pool*.
	Takes *N* or *HxW*, each from 1 to 32768.

*padding* (*same*; fresh)
	As in TensorFlow, *same* pads the edges and *valid* does not. A number adds that many cells at each edge, as in PyTorch. For *conv2d*, *conv2d\_transpose*, *max\_pool* and *avg\_pool*.
	Takes *same* or *valid*, or *N* or *HxW* up to 32768.

*groups* (*1*; fresh)
	Cuts the channels into this many parts, which are convolved separately. For *conv2d*.
	Takes a whole number from 1 to 1000000.

*dilation* (*1*; fresh)
	The distance between the pixels that a filter reads. For *conv2d*.
	Takes *N* or *HxW*, each from 1 to 4096.

*factor* (*2*; fresh)
	How many times larger the image becomes. For *upsample* and *pixel\_shuffle*.
	Takes *N* or *HxW*, each from 1 to 1024.

*interpolation* (*nearest*; fresh)
	Whether a new pixel repeats the nearest one or blends the four around it. For *upsample*.
	Takes *nearest* or *bilinear*.

*bias* (*yes*; fresh)
	Adds a trained bias to each output channel. For *dense*, *conv2d* and *conv2d\_transpose*.
	Takes *yes* or *no*.

*activation* (*none*; fresh)
	Applied to the output. *leaky\_relu* has a slope of 0.2.
	Takes *none*, *relu*, *leaky\_relu*, *sigmoid*, *tanh*, *gelu*, *silu*, *hard\_swish*, *hard\_sigmoid* or *relu6*.

*keep\_probability* (required; fresh)
	The chance that a value is kept in training. For *dropout*.
	Takes a number above 0 and at most 1.

*decay* (*0.99*; fresh)
	The decay of the moving mean and variance. For *batch\_norm*.
	Takes a number from 0 to below 1.

*statistics* (*batch*; fresh)
	With *stored*, training uses the moving mean and variance and leaves them unchanged. For *batch\_norm* and *pretrained*.
	Takes *batch* or *stored*.

*epsilon* (*0.001*; fresh)
	Added to the variance. For *batch\_norm* and *layer\_norm*.
	Takes a number above 0.

*trainable* (*yes*; fresh)
	With *no*, training leaves the layer's variables as they start. For *dense*, *conv2d*, *conv2d\_transpose*, *batch\_norm*, *layer\_norm*, *scale* and *pretrained*.
	Takes *yes* or *no*.

*learning\_rate\_scale* (*1*; fresh)
	Multiplies the learning rate for this layer's variables. For *dense*, *conv2d*, *conv2d\_transpose*, *batch\_norm*, *layer\_norm*, *scale* and *pretrained*.
	Takes a number of at least 0.

*init\_from* (the layer's name; fresh)
	Where another checkpoint keeps the layer's variables: a scope, or names such as *weights:W1 biases:b1*, or *none* to start the layer afresh. For *dense*, *conv2d*, *conv2d\_transpose*, *batch\_norm*, *layer\_norm*, *scale* and *pretrained*.
	Takes text.

## [train]

*loss* (*mse* for *values*, *sigmoid\_cross\_entropy* for *labels*, else *softmax\_cross\_entropy*; fresh)
	What training minimises, as a mean over all elements of the batch.
	Takes *softmax\_cross\_entropy*, *mse*, *l1*, *sigmoid\_cross\_entropy*, *dice* or *cross\_entropy\_dice*.

*class\_weights* (unset; fresh)
	How much each class counts in the loss; *balanced* makes up for their sizes. Only with *classes*.
	Takes a number of at least 0 per class, or *balanced*.

*label\_smoothing* (*0*; fresh)
	The share of each training label that is spread evenly over all classes. Only with *classes*.
	Takes a number from 0 to below 1.

*optimizer* (*adam*; fresh)
	The update rule. *adamw* has PyTorch's arithmetic, and the first three TensorFlow's. *muon* orthogonalises the momentum of each matrix of weights, and leaves the rest to *adamw*.
	Takes *adam*, *sgd*, *momentum*, *adamw* or *muon*.

*learning\_rate* (*0.001*; live)
	The base of the schedule.
	Takes a number of at least 0.

*momentum* (*0.9*; fresh)
	The decay of the accumulated gradient. Only with *optimizer = momentum* or *muon*.
	Takes a number from 0 to below 1.

*beta1* (*0.9*; fresh)
	The decay of the mean gradient. Only with *optimizer = adam*, *adamw* or *muon*.
	Takes a number from 0 to below 1.

*beta2* (*0.999*; fresh)
	The decay of the mean squared gradient. Only with *optimizer = adam*, *adamw* or *muon*.
	Takes a number from 0 to below 1.

*epsilon* (*1e-8*; fresh)
	Added to the root of the mean squared gradient. Only with *optimizer = adam*, *adamw* or *muon*.
	Takes a number above 0.

*weight\_decay* (*0*; fresh)
	Each step shrinks the weights by this times the learning rate. Biases and the variables of norms do not decay. Only with *optimizer = adamw* or *muon*.
	Takes a number of at least 0.

*clip\_norm* (*0*; fresh)
	If above 0, the gradients are scaled down whenever their joint norm exceeds it.
	Takes a number of at least 0.

*precision* (*float32*; restart)
	With *bfloat16*, training steps round the factors of products to 16 bits where that is faster. It needs AVX-512 BF16 or AMX; on other CPUs the job runs in float32.
	Takes *float32* or *bfloat16*.

*schedule* (*constant*; fresh)
	How the learning rate falls.
	Takes *constant*, *exponential* or *cosine*.

*decay\_steps* (for *cosine*, the step limit at the run's first start; fresh)
	The steps in which the rate falls by *decay\_rate*, or a cosine reaches 0. Only with *schedule = exponential* or *cosine*.
	Takes a whole number of at least 1.

*decay\_rate* (required; fresh)
	The factor by which the rate falls in *decay\_steps*. Only with *schedule = exponential*.
	Takes a number above 0 and at most 1.

*warmup\_steps* (*0*; fresh)
	The steps over which the rate first rises linearly.
	Takes a whole number of at least 0.

*l2* (*0*; fresh)
	Adds this times half the sum of the squared weights to the training loss.
	Takes a number of at least 0.

*moving\_average* (*0*; fresh)
	If above 0, the decay of moving averages of the variables, which evaluation, prediction and export then use.
	Takes a number from 0 to below 1.

*weight\_init* (*he*; fresh)
	Both draw from a truncated normal; that of *he* has deviation sqrt(2 / fan-in).
	Takes *he* or *truncated\_normal*.

*weight\_stddev* (1 / sqrt(fan-in); fresh)
	The deviation of the initial weights. Only with *weight\_init = truncated\_normal*.
	Takes a number above 0.

*bias\_init* (*0*; fresh)
	The initial value of every bias.
	Takes a number.

*max\_steps* (no limit; live)
	The step at which the job is finished; 0 saves the initial weights.
	Takes a whole number of at least 0.

*init\_from* (unset; fresh)
	A checkpoint to take the initial variables from, without optimizer state or step.
	Takes a path.

## [evaluate]

*every* (*1 min*; live)
	How often to evaluate on *validation*, or else on *test*.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*examples* (all; restart)
	Evaluations during the run use only this many, the first.
	Takes a whole number of at least 1.

*metric* (*loss*; restart)
	What picks the best checkpoint.
	Takes *loss*, *accuracy*, *balanced\_accuracy*, *psnr*, *mean\_iou*, *dice*, *mean\_average\_precision* or *auroc*.

*use* (*last*; restart)
	The checkpoint that a finished run tests and leaves in use. *best* needs validation data, and *every* in steps or epochs.
	Takes *last* or *best*.

*patience* (unset; restart)
	Finishes the job after this many evaluations without a better one. Needs *every* in steps or epochs.
	Takes a whole number of at least 1.

## [summary]

*scalars* (*0.5 s*, doubled for each 32 MiB of events; live)
	How often to log loss, accuracy or PSNR, rates and queue fill.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*variables* (*30 s*, doubled for each 32 MiB of events; live)
	How often to log statistics and histograms of the variables.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*activations* (*30 s*, doubled for each 32 MiB of events; live)
	How often to log histograms of the layers' outputs.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*images* (*1 min*, doubled for each 32 MiB of events; live)
	How often to log inputs, targets and outputs as pictures.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*audio* (*1 min*, doubled for each 32 MiB of events; live)
	How often to log inputs and outputs that are sound.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*trace* (*10 min*, doubled for each 32 MiB of events; live)
	How often to log the time and memory of each node of the graph.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*flush* (*5 s*; live)
	How often to write buffered events where TensorBoard sees them.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*max\_images* (*3*; restart)
	Examples of a batch to log as pictures or sound.
	Takes a whole number from 1 to 1000.

## [checkpoint]

*every* (*5 min*; live)
	How often to save. A run that ends always saves.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

*keep* (*5*; restart)
	The newest checkpoints to keep. The best one stays too.
	Takes a whole number of at least 1.

## [log]

*every* (*5 s*; live)
	How often to print a progress line.
	Takes *N steps*, *N epochs*, *N s*, *N min* or *never*.

; End of the generated keys.

# ARITHMETIC

The arithmetic is TensorFlow's, except where PyTorch's is named. From the same
weights and batches, they agree to rounding.

## Layers

*padding = same* gives input / stride cells, rounded up, and puts an odd cell of
padding at the bottom or right. *valid* uses whole windows only, and a
*conv2d_transpose* then grows by kernel - stride more, if that is positive. A
number adds that many cells at each edge, as in PyTorch, and *conv2d_transpose*
takes that many off. Pools leave padding out of the maximum or mean. *upsample*
and *pixel_shuffle* are PyTorch's interpolate and pixel_shuffle.

*gelu* is the exact function, not the tanh formula. *hard_sigmoid* is relu6(x +
3) / 6, and *hard_swish* is x times that.

The moving statistics of *batch_norm* keep *decay* of their value at each step.
The moving variance follows the unbiased estimate, as in
tf.compat.v1.nn.fused_batch_norm. Inside a *pretrained* layer the decay is 0.9,
as in PyTorch. If its input does not have three channels, the first convolution
is adapted as timm does it: one channel gets the sum of the three colours'
filters, and more channels get them in turn.

The first weights are normal, and cut off at twice their deviation. They depend
on *seed* and the layer's position. The *gamma* of *scale* starts at 1.

## Losses

*softmax_cross_entropy*
	The mean over the batch of -log(probability of the label), each times its
	class's entry in *class_weights*. For masks it is the mean over the labelled
	pixels, weighed as in PyTorch, and *balanced* counts pixels. A batch without a
	labelled pixel has a loss of 0.

	*label_smoothing* = s trains towards 1 - s for the label, plus s / *classes*
	for every class. An example still has its label's weight. Evaluation does not
	smooth.

*sigmoid_cross_entropy*
	The mean over all classes and examples. *class_weights* multiply the loss of
	the examples that have the class, like PyTorch's pos_weight. *balanced* makes
	those weigh as much as the examples without it.

*dice*, *cross_entropy_dice*
	The Dice loss is 1 less the mean, over the classes in the batch, of (2 sum(p
	t) + 1) / (sum(p) + sum(t) + 1), where p is a class's probability and t is 1
	at its pixels. The second adds cross-entropy to it.

*mse*, *l1*
	The mean over every value of the batch of the squared or the absolute
	difference between output and target.

## Optimizers

With gradient g, in update t = 1, 2 and so on:

*sgd*
	w -= rate × g

*momentum*
	a = *momentum* × a + g, and then w -= rate × a

*adam*
	m and v follow g and g² at *beta1* and *beta2*, and then w -= rate × sqrt(1 -
	beta2^t) / (1 - beta1^t) × m / (sqrt(v) + *epsilon*)

*adamw*
	As in PyTorch: weights are first multiplied by 1 - rate × *weight_decay*. The
	rest is as for *adam*, with *epsilon* × sqrt(1 - beta2^t) for *epsilon*.

*muon*
	Each matrix of weights with at least 8 rows and columns moves along its
	Nesterov momentum, after five Newton-Schulz rounds have brought the singular
	values of that near 1. The step is scaled by 0.2 × sqrt(the longer side), so
	that one learning rate suits both it and *adamw*, which updates all other
	variables. A matrix has a column for each index of the last dimension. With r
	× c values, of which c is the shorter side, a step costs about 2 r c² + 17 c³
	multiply-adds. Like clipping, it keeps all gradients until the backward pass
	has ended.

With *clip_norm*, the gradients of all trained variables count as one vector,
which is scaled down to that length if it is longer. The gradient of *l2* is
added afterwards. Clipping needs memory for one more copy of those variables,
since no layer can be updated before the backward pass has ended.

At step s = t - 1, *schedule = exponential* multiplies *learning_rate* by
*decay_rate* to the power s / *decay_steps*. *cosine* multiplies it by (1 +
cos(pi s / *decay_steps*)) / 2, and by 0 from *decay_steps* on. During the first
*warmup_steps* steps it is also multiplied by t / *warmup_steps*. A layer's
*learning_rate_scale* multiplies it for that layer, weight decay included.

After each update, a moving average keeps min(*moving_average*, (1 + t) / (10 +
t)) of its value.

## Pixel pairs

With *pixel_pairs*, the target of each input pixel is half the sum of the four
pixels beside it, less a quarter of the four at its corners. It needs *source =
input*, and excludes *shrink*, *blind_spot*, *rotate*, *zoom* and *blur*.

## Kept features

What frozen layers make of an example is kept in memory, unless those layers do
fewer than 64 multiply-adds for each feature. *kept_features_mb* bounds the
memory, as does a quarter of what the job leaves free, and a quarter of it is
for evaluation. Evaluations keep features even where training cannot, unless
there is *noise* or they take whole pictures. Each start of the daemon, and each
MPI rank, computes its own. A step whose activations go to TensorBoard runs all
the layers.

# EXAMPLE

```
[data]
train = photos
test_fraction = 0.1

[input]
shape = 64x64x3
fit = resize

[target]
classes = 2

[layer logits]
type = dense
units = 2

[train]
max_steps = 2000
```

# SEE ALSO

*trainerd*(8), *trainctl*(1), *trainerd-data*(5), the examples in
_/usr/share/trainerd/examples_, and the manual in _/usr/share/doc/trainerd_
