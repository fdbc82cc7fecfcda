/* What the name of a file or folder, without its path, says about it. Letter case never matters. */
#pragma once

#include <stdbool.h>

/* Hidden, or left behind by an operating system or an editor. */
bool name_is_junk(const char *name);
/* Notes, lists and checksums that lie beside data. */
bool name_is_side_file(const char *name);
/* Such files begin like a TIFF, whose picture is only a preview. */
bool name_is_camera_raw(const char *name);
bool name_is_records(const char *name);
bool name_is_table(const char *name);
