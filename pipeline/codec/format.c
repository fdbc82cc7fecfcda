#include "pipeline/codec/format.h"

#include <string.h>
#include <strings.h>

#include "base/status.h"

#define SIGNATURE(format, bytes)                                                                   \
    {                                                                                              \
        format, bytes, sizeof(bytes) - 1                                                           \
    }

/* `?` matches any byte. */
static const struct signature {
    enum file_format format;
    const char *bytes;
    size_t size;
} signatures[] = {
    SIGNATURE(FORMAT_PNG, "\x89PNG\r\n\x1a\n"),
    SIGNATURE(FORMAT_JPEG, "\xff\xd8\xff"),
    SIGNATURE(FORMAT_TIFF, "II*\0"),
    SIGNATURE(FORMAT_TIFF, "MM\0*"),
    SIGNATURE(FORMAT_TIFF, "II+\0"),
    SIGNATURE(FORMAT_TIFF, "MM\0+"),
    SIGNATURE(FORMAT_BMP, "BM?????????????\0\0\0"),
    SIGNATURE(FORMAT_WAV, "RIFF????WAVE"),
    SIGNATURE(FORMAT_WAV, "RIFX????WAVE"),
    SIGNATURE(FORMAT_WAV, "RF64????WAVE"),
    SIGNATURE(FORMAT_FLAC, "fLaC\0"),
    SIGNATURE(FORMAT_FLAC, "fLaC\x80"),
    SIGNATURE(FORMAT_OGG, "OggS\0"),
    SIGNATURE(FORMAT_AIFF, "FORM????AIF"),
    SIGNATURE(FORMAT_GIF, "GIF8?a"),
    SIGNATURE(FORMAT_WEBP, "RIFF????WEBP"),
    SIGNATURE(FORMAT_HEIF, "????ftyphei"),
    SIGNATURE(FORMAT_HEIF, "????ftypmif1"),
    SIGNATURE(FORMAT_HEIF, "????ftypavif"),
    SIGNATURE(FORMAT_MP3, "ID3?\0"),
    SIGNATURE(FORMAT_MP3, "\xff\xfb"),
    SIGNATURE(FORMAT_MP3, "\xff\xf3"),
    SIGNATURE(FORMAT_MP3, "\xff\xe3"),
};

static const struct {
    const char *name;
    const char *extensions[4];
} formats[] = {
    [FORMAT_UNKNOWN] = {"unknown", {NULL}},
    [FORMAT_PNG] = {"PNG", {"png"}},
    [FORMAT_JPEG] = {"JPEG", {"jpg", "jpeg", "jpe", "jfif"}},
    [FORMAT_TIFF] = {"TIFF", {"tif", "tiff"}},
    [FORMAT_BMP] = {"BMP", {"bmp"}},
    [FORMAT_WAV] = {"WAV", {"wav"}},
    [FORMAT_FLAC] = {"FLAC", {"flac"}},
    [FORMAT_OGG] = {"Ogg", {"ogg", "oga", "opus"}},
    [FORMAT_AIFF] = {"AIFF", {"aif", "aiff", "aifc"}},
    [FORMAT_MP3] = {"MP3", {"mp3"}},
    [FORMAT_GIF] = {"GIF", {"gif"}},
    [FORMAT_WEBP] = {"WebP", {"webp"}},
    [FORMAT_HEIF] = {"HEIF", {"heic", "heif", "avif"}},
};

static bool matches(const struct signature *signature, const char *data, size_t size)
{
    if (size < signature->size)
        return false;
    for (size_t i = 0; i < signature->size; i++)
        if (signature->bytes[i] != '?' && signature->bytes[i] != data[i])
            return false;
    return true;
}

enum file_format format_of_content(const void *data, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (matches(&signatures[i], data, size))
            return signatures[i].format;
    return FORMAT_UNKNOWN;
}

enum file_format format_of_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(formats); i++)
        for (size_t j = 0; j < COUNT_OF(formats[i].extensions) && formats[i].extensions[j]; j++)
            if (strcasecmp(dot + 1, formats[i].extensions[j]) == 0)
                return (enum file_format)i;
    return FORMAT_UNKNOWN;
}

const char *format_name(enum file_format format)
{
    return formats[format].name;
}

bool format_is_image(enum file_format format)
{
    return format >= FORMAT_PNG && format <= FORMAT_BMP;
}

bool format_is_sound(enum file_format format)
{
    return format >= FORMAT_WAV && format <= FORMAT_MP3;
}
