#include "trainctl/progress_bar.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "trainctl/command.h"

#define REDRAW_SECONDS 0.1

/* There is one terminal, and one set of signal handlers. */
static atomic_int caught_signal;
static atomic_bool drawn;
static bool on_terminal;
static double next_draw_seconds;

char *text_bar(char out[static BAR_TEXT_SIZE], double fraction)
{
    enum { CELLS = BAR_TEXT_SIZE - 3 };
    out[0] = '[';
    memset(out + 1, '-', CELLS);
    memset(out + 1, '#', (size_t)(CELLS * fmin(1, fmax(0, fraction))));
    memcpy(out + 1 + CELLS, "]", 2);
    return out;
}

void progress_bar_draw(double fraction, const char *text)
{
    if (!on_terminal)
        return;
    char bar[BAR_TEXT_SIZE], raw[256], line[256];
    if (isnan(fraction))
        snprintf(raw, sizeof raw, "%s", text);
    else
        snprintf(raw, sizeof raw, "%s %s", text_bar(bar, fraction), text);
    /* A line that wraps could not be erased. */
    struct winsize window = {0};
    size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
    if (columns == 0)
        columns = 80;
    fprintf(stderr, "\r%s\033[K",
            text_printable(line, columns < sizeof line ? columns : sizeof line, raw));
    drawn = true;
}

static bool update(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)context;
    if (on_terminal && monotonic_seconds() >= next_draw_seconds) {
        next_draw_seconds = monotonic_seconds() + REDRAW_SECONDS;
        double fraction = total ? fmin(1, (double)done / (double)total) : NAN;
        char text[160];
        if (total)
            snprintf(text, sizeof text, "%3.0f%% %s", floor(100 * fraction), activity);
        else
            snprintf(text, sizeof text, "%s: %" PRIu64, activity, done);
        progress_bar_draw(fraction, text);
    }
    return !caught_signal;
}

static void note_signal(int number)
{
    caught_signal = number;
}

/* The handler serves once, so a second signal ends work that does not look up. */
static void catch_signal(int number)
{
    struct sigaction before,
        action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

const struct progress *progress_bar(void)
{
    static struct progress bar;
    if (!bar.update) {
        bar.update = update;
        on_terminal = isatty(STDERR_FILENO);
        catch_signal(SIGINT);
        catch_signal(SIGTERM);
    }
    return &bar;
}

void progress_bar_clear(void)
{
    if (atomic_exchange(&drawn, false))
        fputs("\r\033[K", stderr);
}

int progress_bar_signal(void)
{
    return caught_signal;
}
