#include "pipeline/import/file_names.h"

#include <fnmatch.h>
#include <stddef.h>

static bool matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool name_is_junk(const char *name)
{
    static const char *const patterns[] = {
        ".*",          "__MACOSX",    "Thumbs.db",
        "ehthumbs.db", "desktop.ini", "$RECYCLE.BIN",
        "@eaDir",      "lost+found",  "System Volume Information",
        "__pycache__", "Icon\r",      "~$*",
        "*~",          "*.tmp",       "*:Zone.Identifier",
        NULL,
    };
    return matches_any(name, patterns);
}

bool name_is_side_file(const char *name)
{
    static const char *const patterns[] = {
        "README*", "LICEN[CS]E*", "COPYING*", "_SUCCESS", "*SUMS",   "*.txt", "*.md",
        "*.rst",   "*.pdf",       "*.htm",    "*.html",   "*.json",  "*.xml", "*.yaml",
        "*.yml",   "*.pbtxt",     "*.ini",    "*.conf",   "*.log",   "*.py",  "*.ipynb",
        "*.sh",    "*.md5",       "*.sha256", "*.crc",    "*.index", "*.csv", "*.tsv",
        "*.xlsx",  "*.docx",      "*.xmp",    "*.zip",    NULL,
    };
    return matches_any(name, patterns);
}

bool name_is_camera_raw(const char *name)
{
    static const char *const patterns[] = {"*.arw", "*.cr2", "*.dng", "*.nef", "*.pef", NULL};
    return matches_any(name, patterns);
}

bool name_is_records(const char *name)
{
    static const char *const patterns[] = {"*.tfrec*", "*.record*", "*-[0-9]*-of-[0-9]*", NULL};
    return matches_any(name, patterns);
}

bool name_is_table(const char *name)
{
    static const char *const patterns[] = {"*.[ct]sv", "*.[ct]sv.gz", NULL};
    return matches_any(name, patterns);
}
