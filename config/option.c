#include "config/option.h"

#include <math.h>
#include <strings.h>

#include "config/dependence.h"

const char *const section_names[SECTION_COUNT] = {
    "run",   "data",  "input",    "target",  "augment",    "pipeline",
    "layer", "train", "evaluate", "summary", "checkpoint", "log",
};

#define TARGET_NAME(constant, name) #name,
static const char *const target_kind_names[] = {TARGET_KINDS(TARGET_NAME) NULL};

static const char *const sample_type_names[] = {
    "uint8", "int8",    "uint16",  "int16",   "uint32", "int32",
    "int64", "float16", "float32", "float64", NULL,
};

_Static_assert(COUNT_OF(sample_type_names) == SAMPLE_TYPE_COUNT + 1, "a name for each type");

/* A default that affects results never changes after release, no key or value is removed, and no
 * bound is narrowed: checkpoints hold job files. A new key's default is the old behaviour. */

/* clang-format off */
#define KEY(in, key, value, field, change)                                                         \
    .section = SECTION_##in, .name = (key), .type = VALUE_##value,                                 \
    .offset = offsetof(struct job, field), .kind = KEY_##change
#define LAYER_KEY(field, value)                                                                    \
    .section = SECTION_LAYER, .name = #field, .type = VALUE_##value,                               \
    .offset = offsetof(struct layer_options, field), .kind = KEY_FRESH
#define EVERY(in, key, action, interval)                                                            \
    KEY(in, key, INTERVAL, intervals[PERIODIC_##action], LIVE), .fallback = (interval)
#define SUMMARY_EVERY(key, action, interval)                                                       \
    EVERY(SUMMARY, key, action, interval),                                                         \
        .default_help = "`" interval "`, doubled for each 32 MiB of events"
#define CHOICES(...) .choices = (const char *const[]){__VA_ARGS__, NULL}
#define WITHIN(low, high) .bounds = {.min = (low), .max = (high)}
#define ANY WITHIN(-HUGE_VAL, HUGE_VAL)
#define NOT_NEGATIVE WITHIN(0, HUGE_VAL)
#define POSITIVE .bounds = {.max = HUGE_VAL, .above_min = true}
#define BELOW_ONE .bounds = {.max = 1, .below_max = true}
#define UP_TO_ONE .bounds = {.max = 1, .above_min = true}
#define COUNT WITHIN(1, HUGE_VAL)

const struct option option_table[] = {
    {KEY(RUN, "dir", PATH, run_dir, RESTART),
     .default_help = "`$STATE_DIRECTORY`, else `./runs/` and the job file's stem",
     .help = "The run directory, which holds events, checkpoints and imported records."},
    {KEY(RUN, "start", CHOICE, start, RESTART), CHOICES("resume", "auto"), .fallback = "resume",
     .help = "With `auto`, a finished run whose job or data has changed starts fresh by itself."},
    {KEY(RUN, "promote", BOOL, promote_better, RESTART), CHOICES("always", "better"),
     .fallback = "always",
     .help = "With `better`, a model that `start = auto` trains goes into use only if it is no "
             "worse than the one in use."},
    {KEY(RUN, "seed", SEED, model.seed, FRESH), .fallback = "1",
     .help = "Decides the initial weights, the order of examples, dropout and augmentation."},
    {KEY(RUN, "threads", THREADS, threads, RESTART), WITHIN(1, 1024), .fallback = "auto",
     .help = "Threads that compute; `auto` is the CPUs that affinity and cgroup allow."},
    {KEY(RUN, "kernels", CHOICE, kernels, RESTART),
     CHOICES("auto", "portable", "avx2", "avx512", "neon"), .fallback = "auto",
     .help = "The instruction set to compute with; `auto` is the fastest that the CPU has."},

    {KEY(DATA, "train", GLOB, pipeline.data.sources[SPLIT_TRAIN], RESTART), .required = true,
     .help = "The training data: a record file, folder or glob, a folder of images or sounds, an "
             "IDX or NumPy file, or a CSV file."},
    {KEY(DATA, "train_targets", GLOB, pipeline.data.targets[SPLIT_TRAIN], RESTART),
     .help = "The targets of `train`: files that are paired with its own by name, or a CSV file that "
 "names them and has the columns of `[target] feature`."},
    {KEY(DATA, "validation", GLOB, pipeline.data.sources[SPLIT_VALIDATION], RESTART),
     .help = "The data for evaluations during the run."},
    {KEY(DATA, "validation_targets", GLOB, pipeline.data.targets[SPLIT_VALIDATION], RESTART),
     .when = &with_validation, .help = "The targets of `validation`."},
    {KEY(DATA, "test", GLOB, pipeline.data.sources[SPLIT_TEST], RESTART),
     .help = "The data for the evaluation that ends a finished run, and for the others if there "
             "is no `validation`."},
    {KEY(DATA, "test_targets", GLOB, pipeline.data.targets[SPLIT_TEST], RESTART),
     .when = &with_test, .help = "The targets of `test`."},
    {KEY(DATA, "pair", TEXT, pipeline.data.pair, RESTART),
     .help = "Two patterns, such as `*_noisy *_clean`, for inputs and targets whose names differ."},
    {KEY(DATA, "label_pattern", TEXT, pipeline.data.label_pattern, FRESH),
     .help = "A regular expression whose first group in each file's name is its class."},
    {KEY(DATA, "pages", BOOL, pipeline.data.pages_are_channels, FRESH),
     CHOICES("examples", "channels"), .fallback = "examples",
     .help = "With `channels`, the pages of a TIFF that are the channels of one picture make one "
             "example."},
    {KEY(DATA, "nodata", BOOL, pipeline.data.fill_nodata, FRESH), CHOICES("keep", "fill"),
     .fallback = "keep",
     .help = "With `fill`, the pixels that a TIFF marks as having no data get the mean of the rest."},
    {KEY(DATA, "test_fraction", NUMBER, pipeline.data.test_fraction, FRESH), BELOW_ONE,
     .fallback = "0",
     .help = "The share of `train` to hold out as test data. A hash of name or content chooses, "
             "so new files never move old ones."},
    {KEY(DATA, "validation_fraction", NUMBER, pipeline.data.validation_fraction, FRESH), BELOW_ONE,
     .fallback = "0",
     .help = "The share of `train` to hold out as validation data. It never moves test examples."},
    {KEY(DATA, "split_by", CHOICE, pipeline.data.split_by, FRESH), CHOICES("name", "content"),
     .fallback = "name",
     .help = "What that hash covers. With `content`, copies of a file stay in one split, and "
             "renaming or relabelling moves nothing."},
    {KEY(DATA, "group", TEXT, pipeline.data.group, FRESH),
     .help = "A regular expression. Files in whose names its first group is equal, such as those "
             "of one patient, stay in one split."},
    {KEY(DATA, "header", BOOL, pipeline.data.tables.headerless, FRESH), CHOICES("yes", "no"),
     .fallback = "yes",
     .help = "Whether CSV files name their columns. With `no`, the columns are numbered from 1."},
    {KEY(DATA, "decimal_mark", CHOICE, pipeline.data.tables.decimal_mark, FRESH),
     CHOICES("auto", "point", "comma"), .fallback = "auto",
     .help = "The decimal mark in CSV files. Once it is given, the other mark separates thousands."},
    {KEY(DATA, "on_error", CHOICE, pipeline.data.on_error, RESTART), CHOICES("stop", "skip"),
     .fallback = "stop", .help = "What a corrupt record or an unreadable file does to the job."},

    {KEY(INPUT, "feature", TEXT, pipeline.input.feature, FRESH), .fallback = "image_raw",
     .help = "The feature of each record that holds the input, or a list of features or of "
             "CSV columns."},
    {KEY(INPUT, "categories", TEXT, pipeline.categories, FRESH),
     .help = "For CSV columns of words, a list such as `wood=oak, wood=pine`. Each is one value of the "
             "input, which is 1 where the column has that word."},
    {KEY(INPUT, "shape", SHAPE, pipeline.input.shape, FRESH), .required = true,
     .help = "Height, width and channels (`28x28x1`), or a number of values. Sound is `1x8000x1`."},
    {KEY(INPUT, "sample_rate", INT, pipeline.input.sample_rate, FRESH), WITHIN(1, 10000000),
     .help = "Samples per second. It marks the input as sound."},
    {KEY(INPUT, "resample", BOOL, pipeline.input.resample, FRESH), .fallback = "no",
     .help = "Whether a sound file of another rate is converted to `sample_rate`, or refused."},
    {KEY(INPUT, "raw_type", CHOICE, pipeline.input.raw_type, FRESH), .choices = sample_type_names,
     .fallback = "uint8", .help = "The type of the numbers in a feature of raw bytes."},
    {KEY(INPUT, "full_scale", NUMBER, pipeline.input.full_scale, FRESH), POSITIVE,
     .default_help = "the type's maximum",
     .help = "The stored value that becomes the top of `range`: 4095 for a 12-bit camera. Floats, "
             "lists and CSV cells are mapped onto `range` only if it is given."},
    {KEY(INPUT, "range", RANGE, pipeline.input.range, FRESH), ANY, .fallback = "0 1",
     .help = "What 0 and `full_scale` become."},
    {KEY(INPUT, "mean", CHANNELS, pipeline.input.mean, FRESH), ANY,
     .help = "Subtracted after the mapping onto `range`; `auto` measures the training data."},
    {KEY(INPUT, "stddev", CHANNELS, pipeline.input.stddev, FRESH), POSITIVE,
     .help = "Divides what `mean` leaves; `auto` measures the training data."},
    {KEY(INPUT, "normalize", CHOICE, pipeline.normalize, FRESH), CHOICES("none", "percentile"),
     .fallback = "none",
     .help = "With `percentile`, each picture's own 1st and 99.8th percentiles become the ends of "
             "`range`. A target picture is stretched alike, which `predict` undoes."},
    {KEY(INPUT, "fit", CHOICE, pipeline.fit, FRESH),
     CHOICES("exact", "resize", "crop", "pad", "center_crop"), .fallback = "exact",
     .help = "Whether an image of another size is refused, is stretched, or has windows cut from "
             "it. `pad` and `center_crop` scale it and keep its aspect ratio."},
    {KEY(INPUT, "crops", INT, pipeline.crops, FRESH), WITHIN(1, 65536), .when = &with_crop,
     .fallback = "1", .help = "Windows cut from each decoded image in training."},

    {KEY(TARGET, "source", BOOL, pipeline.target_is_input, FRESH), CHOICES("data", "input"),
     .fallback = "data", .help = "With `input`, the target is the input as it was before noise, blur, "
             "`shrink` and `blind_spot`, or what `pixel_pairs` makes of it."},
    {KEY(TARGET, "feature", TEXT, pipeline.target.feature, FRESH), .when = &with_own_target,
     .fallback = "label",
     .help = "The feature of each record that holds the target, or a list of CSV columns."},
    {KEY(TARGET, "classes", INT, pipeline.classes, FRESH), WITHIN(2, 1000000),
     .help = "The number of classes. Labels count from 0."},
    {KEY(TARGET, "kind", CHOICE, pipeline.target_kind, FRESH), .choices = target_kind_names,
     .derive = derive_target_kind, .default_help = "`class` with `classes`, else `values`",
     .help = "What the model gives for an example: one of `classes`, values of a `shape`, any "
             "number of `classes`, or one of `classes` for each pixel."},
    {KEY(TARGET, "class_names", BOOL, pipeline.fold_class_names, FRESH), CHOICES("exact", "folded"),
     .when = &with_labels, .fallback = "exact",
     .help = "With `folded`, names that differ only in letter case or Unicode form are one class."},
    {KEY(TARGET, "mask_values", PIXELS, pipeline.mask_values, FRESH), WITHIN(0, 65535),
     .when = &with_mask, .default_help = "the classes' numbers, or 0 and 255 for two",
     .help = "The value or the colour that stands for each class in the masks."},
    {KEY(TARGET, "ignore", PIXEL, pipeline.ignore, FRESH), WITHIN(0, 65535), .when = &with_mask,
     .help = "The value or the colour of the pixels that are not labelled."},
    {KEY(TARGET, "shape", SHAPE, pipeline.target.shape, FRESH), .derive = derive_target_shape,
     .default_help = "with `source = input`, the input's times `shrink`; for a mask, its height and "
                     "width",
     .help = "The shape of a target that is an image, a sound or numbers."},
    {KEY(TARGET, "sample_rate", INT, pipeline.target.sample_rate, FRESH), WITHIN(1, 10000000),
     .when = &with_shape, .like_input = true, .help = "As in `[input]`."},
    {KEY(TARGET, "resample", BOOL, pipeline.target.resample, FRESH),
     .when = &with_shape, .like_input = true, .help = "As in `[input]`."},
    {KEY(TARGET, "raw_type", CHOICE, pipeline.target.raw_type, FRESH),
     .choices = sample_type_names, .derive = derive_target_raw_type,
     .default_help = "the input's; `uint8` with `classes`", .help = "As in `[input]`."},
    {KEY(TARGET, "full_scale", NUMBER, pipeline.target.full_scale, FRESH), POSITIVE,
     .when = &with_shape, .like_input = true, .help = "As in `[input]`."},
    {KEY(TARGET, "range", RANGE, pipeline.target.range, FRESH), ANY,
     .when = &with_shape, .like_input = true, .help = "As in `[input]`."},
    {KEY(TARGET, "mean", CHANNELS, pipeline.target.mean, FRESH), ANY,
     .when = &with_shape, .like_input = true, .help = "As in `[input]`."},
    {KEY(TARGET, "stddev", CHANNELS, pipeline.target.stddev, FRESH), POSITIVE,
     .when = &with_shape, .like_input = true, .help = "As in `[input]`."},
    {KEY(TARGET, "trim", BOOL, pipeline.trim, FRESH), .when = &with_shape, .fallback = "no",
     .help = "Whether paired files lose the last rows and columns by which a larger target misses "
             "being a whole multiple of its input."},
    {KEY(TARGET, "clip", BOOL, pipeline.clip, FRESH), .when = &with_shape, .fallback = "yes",
     .help = "Whether `predict` and PSNR cut values off at `full_scale`."},

    {KEY(AUGMENT, "flip", CHOICE, pipeline.augment.flip, FRESH),
     CHOICES("none", "horizontal", "vertical", "both"), .fallback = "none",
     .help = "Mirrors examples at random."},
    {KEY(AUGMENT, "rotate90", BOOL, pipeline.augment.rotate90, FRESH), .fallback = "no",
     .help = "Turns square examples by a random number of quarter turns."},
    {KEY(AUGMENT, "shift", INT, pipeline.augment.shift, FRESH), NOT_NEGATIVE, .fallback = "0",
     .help = "Moves examples at random by up to this many pixels."},
    {KEY(AUGMENT, "rotate", NUMBER, pipeline.augment.rotate, FRESH), WITHIN(0, 180),
     .fallback = "0", .help = "Turns examples at random by up to this many degrees, either way."},
    {KEY(AUGMENT, "zoom", NUMBER, pipeline.augment.zoom, FRESH), BELOW_ONE, .fallback = "0",
     .help = "Scales examples by a random factor: 0.2 gives from 0.8 to 1.2."},
    {KEY(AUGMENT, "brightness", NUMBER, pipeline.augment.brightness, FRESH), WITHIN(0, 1),
     .fallback = "0", .help = "Multiplies the values by a random factor, as for `zoom`."},
    {KEY(AUGMENT, "contrast", NUMBER, pipeline.augment.contrast, FRESH), WITHIN(0, 1),
     .fallback = "0", .help = "Likewise for each value's distance from its channel's mean."},
    {KEY(AUGMENT, "saturation", NUMBER, pipeline.augment.saturation, FRESH), WITHIN(0, 1),
     .when = &with_colour, .fallback = "0",
     .help = "Likewise for each colour's distance from its grey."},
    {KEY(AUGMENT, "recolor_target", BOOL, pipeline.augment.recolor_target, FRESH),
     .when = &with_recoloring, .derive = derive_recolor_target,
     .default_help = "`yes` if it has as many channels as the input",
     .help = "Whether those three also change a target that is a picture."},
    {KEY(AUGMENT, "blur", NUMBER, pipeline.augment.blur, FRESH), WITHIN(0, MAX_BLUR_PIXELS),
     .fallback = "0",
     .help = "Blurs the input with a Gaussian of a random deviation, up to this many pixels."},
    {KEY(AUGMENT, "noise", NUMBER, pipeline.augment.noise, FRESH), NOT_NEGATIVE, .fallback = "0",
     .help = "The deviation of Gaussian noise, in 255ths of full scale. It goes on the input only "
             "and is not clipped."},
    {KEY(AUGMENT, "shrink", INT, pipeline.augment.shrink, FRESH), WITHIN(1, 16), .early = true,
     .fallback = "1",
     .help = "Makes the input by shrinking the picture so many times, with a bicubic filter. "
             "`[input] shape` is the small size."},
    {KEY(AUGMENT, "blind_spot", NUMBER, pipeline.augment.blind_spot, FRESH), WITHIN(0, 0.5),
     .fallback = "0",
     .help = "The share of the input's pixels to hide. The loss counts only those, so that noisy "
             "pictures alone teach denoising."},
    {KEY(AUGMENT, "pixel_pairs", BOOL, pipeline.augment.pixel_pairs, FRESH), .early = true, .fallback = "no",
     .help = "Takes every second row and column as the input, and makes the target from the pixels "
             "between, so that noisy pictures alone teach denoising. Windows are twice `[input] shape`."},

    {KEY(PIPELINE, "batch_size", INT, pipeline.batch_size, FRESH), WITHIN(1, 10000000),
     .fallback = "32", .help = "Examples per step, over all MPI ranks."},
    {KEY(PIPELINE, "num_epochs", INT64, pipeline.num_epochs, RESTART), COUNT,
     .default_help = "no limit", .help = "Passes over the training data."},
    {KEY(PIPELINE, "num_threads", THREADS, pipeline.num_threads, RESTART), WITHIN(1, 256),
     .fallback = "auto",
     .help = "Threads that read and decode records; `auto` is as many as `threads`, up to 16."},
    {KEY(PIPELINE, "shuffle", BOOL, pipeline.shuffle, FRESH), .fallback = "yes",
     .help = "With `no`, examples keep their file and row order throughout, import included."},
    {KEY(PIPELINE, "min_after_dequeue", INT, pipeline.min_after_dequeue, FRESH),
     WITHIN(0, 1000000000), .when = &with_shuffle, .fallback = "1000",
     .help = "Examples that stay in the shuffle queue after a draw: more of them mix better."},
    {KEY(PIPELINE, "capacity", INT, pipeline.capacity, RESTART), COUNT, .derive = derive_capacity,
     .default_help = "`min_after_dequeue` and three batches, or up to 1024 small examples",
     .help = "The size of the queue. What exceeds `min_after_dequeue` is prefetch."},
    {KEY(PIPELINE, "allow_smaller_final_batch", BOOL, pipeline.allow_smaller_final_batch, FRESH),
     .fallback = "no", .help = "Trains on the last examples even if they do not fill a batch."},
    {KEY(PIPELINE, "balance", NUMBER, pipeline.balance, FRESH), WITHIN(0, 1), .when = &with_labels,
     .fallback = "0",
     .help = "Leaves examples of common classes out of each pass: a class's share of the batches "
             "follows its size to the power of 1 - `balance`."},
    {KEY(PIPELINE, "kept_features_mb", INT, kept_features_mb, RESTART), WITHIN(0, 1000000000),
     .fallback = "1024",
     .help = "MiB for keeping what frozen layers make of each example. It changes no result."},

    {LAYER_KEY(type, CHOICE), .choices = layer_type_names, .required = true,
     .help = "What the layer computes."},
    {LAYER_KEY(from, LAYERS), .default_help = "the previous layer",
     .help = "The earlier layer, or `input`, that feeds it. `add` and `concat` take two or more, "
             "and `multiply` takes two. `NAME.8` is a pretrained layer's feature map of stride 8."},
    {LAYER_KEY(model, TEXT), .required = true,
     .help = "A model in the Hugging Face cache, such as `timm/resnet18.a1_in1k`, or a folder with "
             "its `config.json` and `model.safetensors`."},
    {LAYER_KEY(revision, TEXT), .default_help = "`main`",
     .help = "The branch, tag or commit of a model in the cache."},
    {LAYER_KEY(freeze_stride, INT), WITHIN(0, 1024), .fallback = "0",
     .help = "Training leaves the stages up to the feature map of this stride as they start."},
    {LAYER_KEY(units, INT), WITHIN(1, 100000000), .required = true,
     .help = "The number of outputs. The input is flattened in height, width, channel order."},
    {LAYER_KEY(filters, INT), WITHIN(1, 1000000), .required = true,
     .help = "The number of output channels."},
    {LAYER_KEY(kernel, EXTENT), WITHIN(1, 32768), .required = true,
     .help = "The size of each filter: `5` or `1x9`."},
    {LAYER_KEY(size, EXTENT), WITHIN(1, 32768), .required = true,
     .help = "The size of the window."},
    {LAYER_KEY(stride, EXTENT), WITHIN(1, 32768), .derive = derive_stride,
     .default_help = "`1`; for pools, `size`",
     .help = "The distance between windows. For `conv2d_transpose`, the factor of enlargement."},
    {LAYER_KEY(padding, PADDING), CHOICES("same", "valid"), WITHIN(0, 32768), .fallback = "same",
     .help = "As in TensorFlow, `same` pads the edges and `valid` does not. A number adds that "
             "many cells at each edge, as in PyTorch."},
    {LAYER_KEY(groups, INT), WITHIN(1, 1000000), .fallback = "1",
     .help = "Cuts the channels into this many parts, which are convolved separately."},
    {LAYER_KEY(dilation, EXTENT), WITHIN(1, 4096), .fallback = "1",
     .help = "The distance between the pixels that a filter reads."},
    {LAYER_KEY(factor, EXTENT), WITHIN(1, 1024), .fallback = "2",
     .help = "How many times larger the image becomes."},
    {LAYER_KEY(interpolation, CHOICE), CHOICES("nearest", "bilinear"), .fallback = "nearest",
     .help = "Whether a new pixel repeats the nearest one or blends the four around it."},
    {LAYER_KEY(bias, BOOL), .fallback = "yes",
     .help = "Adds a trained bias to each output channel."},
    {LAYER_KEY(activation, CHOICE),
     CHOICES("none", "relu", "leaky_relu", "sigmoid", "tanh", "gelu", "silu", "hard_swish",
             "hard_sigmoid", "relu6"),
     .fallback = "none", .help = "Applied to the output. `leaky_relu` has a slope of 0.2."},
    {LAYER_KEY(keep_probability, NUMBER), UP_TO_ONE, .required = true,
     .help = "The chance that a value is kept in training."},
    {LAYER_KEY(decay, NUMBER), BELOW_ONE, .fallback = "0.99",
     .help = "The decay of the moving mean and variance."},
    {LAYER_KEY(statistics, CHOICE), CHOICES("batch", "stored"), .fallback = "batch",
     .help = "With `stored`, training uses the moving mean and variance and leaves them unchanged."},
    {LAYER_KEY(epsilon, NUMBER), POSITIVE, .fallback = "0.001",
     .help = "Added to the variance."},
    {LAYER_KEY(trainable, BOOL), .fallback = "yes",
     .help = "With `no`, training leaves the layer's variables as they start."},
    {LAYER_KEY(learning_rate_scale, NUMBER), NOT_NEGATIVE, .fallback = "1",
     .help = "Multiplies the learning rate for this layer's variables."},
    {LAYER_KEY(init_from, TEXT), .default_help = "the layer's name",
     .help = "Where another checkpoint keeps the layer's variables: a scope, or names such as "
             "`weights:W1 biases:b1`, or `none` to start the layer afresh."},

    {KEY(TRAIN, "loss", CHOICE, model.loss, FRESH), .choices = loss_names,
     .derive = derive_loss, .default_help = "`mse` for `values`, `sigmoid_cross_entropy` for `labels`, else "
                     "`softmax_cross_entropy`",
     .help = "What training minimises, as a mean over all elements of the batch."},
    {KEY(TRAIN, "class_weights", CLASS_WEIGHTS, model.class_weights, FRESH), NOT_NEGATIVE,
     .when = &with_classes,
     .help = "How much each class counts in the loss; `balanced` makes up for their sizes."},
    {KEY(TRAIN, "label_smoothing", NUMBER, model.label_smoothing, FRESH), BELOW_ONE,
     .when = &with_classes, .fallback = "0",
     .help = "The share of each training label that is spread evenly over all classes."},
    {KEY(TRAIN, "optimizer", CHOICE, model.optimizer, FRESH),
     CHOICES("adam", "sgd", "momentum", "adamw", "muon"), .fallback = "adam",
     .help = "The update rule. `adamw` has PyTorch's arithmetic, and the first three TensorFlow's. "
             "`muon` orthogonalises the momentum of each matrix of weights, and leaves the rest to `adamw`."},
    {KEY(TRAIN, "learning_rate", NUMBER, model.schedule.learning_rate, LIVE), NOT_NEGATIVE,
     .fallback = "0.001", .help = "The base of the schedule."},
    {KEY(TRAIN, "momentum", NUMBER, model.momentum, FRESH), BELOW_ONE, .when = &with_momentum,
     .fallback = "0.9", .help = "The decay of the accumulated gradient."},
    {KEY(TRAIN, "beta1", NUMBER, model.beta1, FRESH), BELOW_ONE, .when = &with_adam,
     .fallback = "0.9", .help = "The decay of the mean gradient."},
    {KEY(TRAIN, "beta2", NUMBER, model.beta2, FRESH), BELOW_ONE, .when = &with_adam,
     .fallback = "0.999", .help = "The decay of the mean squared gradient."},
    {KEY(TRAIN, "epsilon", NUMBER, model.epsilon, FRESH), POSITIVE, .when = &with_adam,
     .fallback = "1e-8", .help = "Added to the root of the mean squared gradient."},
    {KEY(TRAIN, "weight_decay", NUMBER, model.weight_decay, FRESH), NOT_NEGATIVE,
     .when = &with_adamw, .fallback = "0",
     .help = "Each step shrinks the weights by this times the learning rate. Biases and the "
             "variables of norms do not decay."},
    {KEY(TRAIN, "clip_norm", NUMBER, model.clip_norm, FRESH), NOT_NEGATIVE, .fallback = "0",
     .help = "If above 0, the gradients are scaled down whenever their joint norm exceeds it."},
    {KEY(TRAIN, "precision", CHOICE, model.precision, RESTART), CHOICES("float32", "bfloat16"),
     .fallback = "float32",
     .help = "With `bfloat16`, training steps round the factors of products to 16 bits where that "
             "is faster. It needs AVX-512 BF16 or AMX; on other CPUs the job runs in float32."},
    {KEY(TRAIN, "schedule", CHOICE, model.schedule.kind, FRESH),
     CHOICES("constant", "exponential", "cosine"), .fallback = "constant",
     .help = "How the learning rate falls."},
    {KEY(TRAIN, "decay_steps", INT64, model.schedule.decay_steps, FRESH), COUNT,
     .when = &with_decay, .default_help = "for `cosine`, the step limit at the run's first start",
     .help = "The steps in which the rate falls by `decay_rate`, or a cosine reaches 0."},
    {KEY(TRAIN, "decay_rate", NUMBER, model.schedule.decay_rate, FRESH), UP_TO_ONE,
     .when = &with_exponential, .required = true,
     .help = "The factor by which the rate falls in `decay_steps`."},
    {KEY(TRAIN, "warmup_steps", INT64, model.schedule.warmup_steps, FRESH), NOT_NEGATIVE,
     .fallback = "0", .help = "The steps over which the rate first rises linearly."},
    {KEY(TRAIN, "l2", NUMBER, model.l2, FRESH), NOT_NEGATIVE, .fallback = "0",
     .help = "Adds this times half the sum of the squared weights to the training loss."},
    {KEY(TRAIN, "moving_average", NUMBER, model.moving_average, FRESH), BELOW_ONE, .fallback = "0",
     .help = "If above 0, the decay of moving averages of the variables, which evaluation, "
             "prediction and export then use."},
    {KEY(TRAIN, "weight_init", CHOICE, model.weight_init, FRESH),
     CHOICES("he", "truncated_normal"), .fallback = "he",
     .help = "Both draw from a truncated normal; that of `he` has deviation sqrt(2 / fan-in)."},
    {KEY(TRAIN, "weight_stddev", NUMBER, model.weight_stddev, FRESH), POSITIVE,
     .when = &with_truncated_normal, .default_help = "1 / sqrt(fan-in)",
     .help = "The deviation of the initial weights."},
    {KEY(TRAIN, "bias_init", NUMBER, model.bias_init, FRESH), ANY, .fallback = "0",
     .help = "The initial value of every bias."},
    {KEY(TRAIN, "max_steps", INT64, max_steps, LIVE), NOT_NEGATIVE, .default_help = "no limit",
     .help = "The step at which the job is finished; 0 saves the initial weights."},
    {KEY(TRAIN, "init_from", PATH, model.init_from, FRESH),
     .help = "A checkpoint to take the initial variables from, without optimizer state or step."},

    {EVERY(EVALUATE, "every", EVALUATE, "1 min"),
     .help = "How often to evaluate on `validation`, or else on `test`."},
    {KEY(EVALUATE, "examples", INT64, evaluate_examples, RESTART), COUNT, .default_help = "all",
     .help = "Evaluations during the run use only this many, the first."},
    {KEY(EVALUATE, "metric", CHOICE, metric, RESTART),
     .choices = metric_names, .fallback = "loss",
     .help = "What picks the best checkpoint."},
    {KEY(EVALUATE, "use", BOOL, use_best, RESTART), CHOICES("last", "best"), .fallback = "last",
     .help = "The checkpoint that a finished run tests and leaves in use. `best` needs validation "
             "data, and `every` in steps or epochs."},
    {KEY(EVALUATE, "patience", INT, patience, RESTART), COUNT,
     .help = "Finishes the job after this many evaluations without a better one. Needs `every` in "
             "steps or epochs."},

    {SUMMARY_EVERY("scalars", SCALARS, "0.5 s"),
     .help = "How often to log loss, accuracy or PSNR, rates and queue fill."},
    {SUMMARY_EVERY("variables", VARIABLES, "30 s"),
     .help = "How often to log statistics and histograms of the variables."},
    {SUMMARY_EVERY("activations", ACTIVATIONS, "30 s"),
     .help = "How often to log histograms of the layers' outputs."},
    {SUMMARY_EVERY("images", IMAGES, "1 min"),
     .help = "How often to log inputs, targets and outputs as pictures."},
    {SUMMARY_EVERY("audio", AUDIO, "1 min"),
     .help = "How often to log inputs and outputs that are sound."},
    {SUMMARY_EVERY("trace", TRACE, "10 min"),
     .help = "How often to log the time and memory of each node of the graph."},
    {EVERY(SUMMARY, "flush", FLUSH, "5 s"),
     .help = "How often to write buffered events where TensorBoard sees them."},
    {KEY(SUMMARY, "max_images", INT, max_images, RESTART), WITHIN(1, 1000), .fallback = "3",
     .help = "Examples of a batch to log as pictures or sound."},

    {EVERY(CHECKPOINT, "every", CHECKPOINT, "5 min"),
     .help = "How often to save. A run that ends always saves."},
    {KEY(CHECKPOINT, "keep", INT, keep, RESTART), COUNT, .fallback = "5",
     .help = "The newest checkpoints to keep. The best one stays too."},

    {EVERY(LOG, "every", LOG, "5 s"), .help = "How often to print a progress line."},
};
/* clang-format on */

const int option_count = COUNT_OF(option_table);

const struct option *option_find(enum section section, const char *name)
{
    for (int i = 0; i < option_count; i++)
        if (option_table[i].section == section && strcasecmp(option_table[i].name, name) == 0)
            return &option_table[i];
    return NULL;
}
