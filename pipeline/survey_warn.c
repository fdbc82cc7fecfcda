#include <inttypes.h>
#include <stdarg.h>

#include "pipeline/survey.h"
#include "pipeline/target/target.h"

enum { MOST_NAMED = 5, TINY_CLASS = 10, SURE_EXAMPLES_PER_CLASS = 20 };
static const double UNMIXED = 0.3, DOMINANT_SHARE = 0.8;

struct warner {
    const struct survey *survey;
    const struct pipeline_options *options;
    const struct class_names *names;
    void (*warn)(void *context, const char *message);
    void *context;
};

TD_PRINTF(2, 3) static void say(const struct warner *w, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    w->warn(w->context, message);
}

static int classes_seen(const struct warner *w)
{
    int seen = 0;
    for (int i = 0; i < w->options->classes; i++)
        seen += w->survey->class_counts[i] > 0;
    return seen;
}

static void warn_of_order(const struct warner *w)
{
    const struct survey *survey = w->survey;
    int classes = w->options->classes, seen = classes_seen(w);
    const char *remedy =
        w->options->shuffle
            ? "mix the records, split them into more files, or raise min_after_dequeue"
            : "set shuffle = yes";
    if (survey->unmixed > UNMIXED)
        say(w, "the training data is sorted by class, which the shuffle window cannot mix; %s",
            remedy);
    else if (!survey->complete && 2 * seen <= classes &&
             survey->records >= (int64_t)SURE_EXAMPLES_PER_CLASS * classes)
        say(w,
            "the first %" PRId64 " records hold only %d of the %d classes; if the data is sorted "
            "by class, %s",
            survey->records, seen, classes, remedy);
}

static bool starts_at_one(const struct warner *w)
{
    const struct survey *survey = w->survey;
    int classes = w->options->classes;
    bool enough =
        survey->complete || (survey->unmixed <= UNMIXED &&
                             survey->records >= (int64_t)SURE_EXAMPLES_PER_CLASS * classes);
    return enough && !w->names->count && classes > 2 && survey->class_counts[0] == 0 &&
           survey->class_counts[1] > 0 && 2 * classes_seen(w) > classes;
}

static void warn_of_small_classes(const struct warner *w, int first)
{
    const struct survey *survey = w->survey;
    int classes = w->options->classes, found = 0;
    double average = (double)survey->records / classes;
    for (int i = first; i < classes; i++) {
        int64_t count = survey->class_counts[i];
        bool tiny = count == 0 || (target_is_label(w->options) &&
                                   (double)count < average / (count < TINY_CLASS ? 4 : 50));
        if (!tiny || found++ >= MOST_NAMED)
            continue;
        if (count == 0)
            say(w, "class %s is empty: it has no %s", CLASS_TEXT(w->names, i),
                target_of(w->options)->unit);
        else
            say(w, "class %s is tiny: it has only %" PRId64 " of the %" PRId64 " examples",
                CLASS_TEXT(w->names, i), count, survey->records);
    }
    if (found > MOST_NAMED)
        say(w, "%d more class%s empty or tiny", found - MOST_NAMED,
            found - MOST_NAMED == 1 ? " is" : "es are");
}

static void warn_of_dominant_class(const struct warner *w)
{
    int classes = w->options->classes;
    for (int i = 0; i < classes && classes > 1; i++) {
        double share = (double)w->survey->class_counts[i] / (double)w->survey->records;
        if (share >= DOMINANT_SHARE || (share > 0.5 && share * classes >= 3))
            say(w,
                "class %s is dominant: always answering it scores %.0f%% accuracy; "
                "class_weights = balanced and metric = balanced_accuracy allow for that",
                CLASS_TEXT(w->names, i), 100 * share);
    }
}

void survey_warn(const struct survey *survey, const struct pipeline_options *options,
                 const struct class_names *names, void (*warn)(void *context, const char *message),
                 void *context)
{
    struct warner w = {survey, options, names, warn, context};
    struct shape shape = options->input.shape;
    if (survey->sides_swapped)
        say(&w, "height and width are swapped: the job says %s, but by the records shape = %s",
            shape_format(shape).text,
            shape_format(shape_of_image(shape.width, shape.height, shape.channels)).text);
    if (!survey->class_counts || survey->records == 0)
        return;
    if (!target_is_label(options)) {
        if (survey->complete)
            warn_of_small_classes(&w, 0);
        return;
    }
    warn_of_order(&w);
    bool from_one = starts_at_one(&w);
    if (from_one)
        say(&w, "the labels seem to start at 1: no example has label 0, so class 0 stays empty");
    if (survey->complete) {
        warn_of_small_classes(&w, from_one ? 1 : 0);
        warn_of_dominant_class(&w);
    }
}
