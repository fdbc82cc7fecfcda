#include "trainctl/evaluation_table.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

/* With more classes the matrix is wider than a terminal, and its largest mistakes are listed. */
enum { MAX_MATRIX_CLASSES = 16, LISTED_MISTAKES = 10 };

struct table {
    const struct evaluation *result;
    const struct class_names *classes;
    int label_width;
};

/* "3", or with a name "3 cat". */
struct label {
    char text[NAME_MAX + 16];
};

static int digits(double count)
{
    return snprintf(NULL, 0, "%.0f", count);
}

static struct label label_of(const struct table *table, int class)
{
    struct label label;
    bool named = class < table->classes->count;
    snprintf(label.text, sizeof label.text, "%*d%s%.255s", digits(table->result->classes - 1),
             class, named ? " " : "", named ? CLASS_TEXT(table->classes, class) : "");
    return label;
}

static int characters(const char *utf8)
{
    int count = 0;
    for (; *utf8; utf8++)
        count += (*utf8 & 0xc0) != 0x80;
    return count;
}

static void print_padded(const char *text, int width)
{
    printf("%s%*s", text, width - characters(text), "");
}

static void print_tallies(const struct table *table)
{
    const struct evaluation *result = table->result;
    const struct class_column *column;
    printf("\n%-*s%10s", table->label_width, "class", result->target->unit);
    for (size_t k = 0; (column = evaluation_column(result, k)); k++)
        printf("  %6s", column->title);
    putchar('\n');
    for (int i = 0; i < result->classes; i++) {
        print_padded(label_of(table, i).text, table->label_width);
        printf(" %9.0f", result->tallies[i].examples);
        for (size_t k = 0; (column = evaluation_column(result, k)); k++) {
            double figure = column->of(&result->tallies[i]);
            int width = snprintf(NULL, 0, "  %6s", column->title);
            if (isnan(figure))
                printf("%*s", width, "-");
            else
                printf("%*.4f", width, figure);
        }
        putchar('\n');
    }
}

static void print_matrix(const struct table *table)
{
    int classes = table->result->classes;
    const double *cell = table->result->confusion;
    double largest = classes - 1;
    for (int i = 0; i < classes * classes; i++)
        largest = fmax(largest, cell[i]);
    int width = digits(largest) + 2;

    printf("\nConfusion (a row per true class, a column per predicted class)\n%*s",
           table->label_width, "");
    for (int i = 0; i < classes; i++)
        printf("%*d", width, i);
    putchar('\n');
    for (int i = 0; i < classes; i++) {
        print_padded(label_of(table, i).text, table->label_width);
        for (int k = 0; k < classes; k++)
            printf("%*.0f", width, *cell++);
        putchar('\n');
    }
}

/* The mistake that follows cell `previous`, by falling count and then by position; or -1. */
static int next_mistake(const struct evaluation *result, int previous)
{
    const double *cells = result->confusion;
    int next = -1;
    for (int i = 0; i < result->classes * result->classes; i++) {
        bool mistake = cells[i] > 0 && i / result->classes != i % result->classes;
        bool follows = previous < 0 || cells[i] < cells[previous] ||
                       (cells[i] == cells[previous] && i > previous);
        if (mistake && follows && (next < 0 || cells[i] > cells[next]))
            next = i;
    }
    return next;
}

static void print_mistakes(const struct table *table)
{
    const struct evaluation *result = table->result;
    for (int i = 0, cell = -1; i < LISTED_MISTAKES && (cell = next_mistake(result, cell)) >= 0;
         i++) {
        if (i == 0)
            printf("\nCommonest mistakes (--json has the whole matrix)\n");
        printf("%*.0f  ", digits((double)result->examples), result->confusion[cell]);
        print_padded(label_of(table, cell / result->classes).text, table->label_width);
        printf("  taken for  %s\n", label_of(table, cell % result->classes).text);
    }
}

static void print_classes(const struct evaluation *result, const struct class_names *classes)
{
    struct table table = {result, classes, (int)strlen("class")};
    for (int i = 0; i < result->classes; i++) {
        int width = characters(label_of(&table, i).text);
        table.label_width = width > table.label_width ? width : table.label_width;
    }
    print_tallies(&table);
    if (result->confusion && result->classes <= MAX_MATRIX_CLASSES)
        print_matrix(&table);
    else if (result->confusion)
        print_mistakes(&table);
}

void print_evaluation(const struct trained *trained, const char *source, const char *split,
                      const struct evaluation *result)
{
    char text[PATH_MAX];
    printf("checkpoint  %s\n", text_printable(text, sizeof text, trained->prefix));
    printf("data        %s", text_printable(text, sizeof text, source));
    if (split)
        printf(" (the job's %s split)", split);
    printf("\nexamples    %" PRId64, result->examples);
    if (result->skipped_records > 0)
        printf(" (and %" PRId64 " skipped)", result->skipped_records);
    printf("\nloss        %.6g", result->figures[METRIC_LOSS]);
    for (enum metric i = METRIC_LOSS + 1; i < METRIC_COUNT; i++)
        if (!isnan(result->figures[i]))
            printf(i == result->main ? "\n%-11s %.*f%s" : " (%s %.*f%s)", metric_styles[i].title,
                   metric_styles[i].decimals, result->figures[i], metric_styles[i].unit);
    puts(psnr_scale_format(result->psnr).text);
    if (result->classes)
        print_classes(result, &trained->classes);
}
