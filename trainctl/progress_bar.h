/* The parts of the progress bar, for commands that show a job's progress and not their own. */
#pragma once

enum { BAR_TEXT_SIZE = 23 };

/* "[#####---------------]". Returns `out`. */
char *text_bar(char out[static BAR_TEXT_SIZE], double fraction);

/* Redraws the line now, once progress_bar() has been called. NaN leaves out the bar itself. */
void progress_bar_draw(double fraction, const char *text);
