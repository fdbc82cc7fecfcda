#include "pipeline/codec/format.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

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
    /* Layers III and II of MPEG 1, 2 and 2.5, without and with a checksum */
    SIGNATURE(FORMAT_MP3, "\xff\xfb"),
    SIGNATURE(FORMAT_MP3, "\xff\xfa"),
    SIGNATURE(FORMAT_MP3, "\xff\xf3"),
    SIGNATURE(FORMAT_MP3, "\xff\xf2"),
    SIGNATURE(FORMAT_MP3, "\xff\xe3"),
    SIGNATURE(FORMAT_MP3, "\xff\xe2"),
    SIGNATURE(FORMAT_MP3, "\xff\xfd"),
    SIGNATURE(FORMAT_MP3, "\xff\xfc"),
    SIGNATURE(FORMAT_MP3, "\xff\xf5"),
    SIGNATURE(FORMAT_MP3, "\xff\xf4"),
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
    [FORMAT_PNM] = {"PNM", {"pbm", "pgm", "ppm", "pnm"}},
    [FORMAT_HEIF] = {"HEIF", {"heic", "heif", "avif"}},
};

#define WITH_IMAGEMAGICK(kind) kind ", which cannot be read; " CONVERT_PICTURE
#define WITH_FFMPEG(kind) kind ", which cannot be read; `ffmpeg -i FILE FILE.wav` converts it"

/* The first that matches. No signature here holds a zero byte. */
static const struct {
    const char *extensions, *signatures[4], *advice;
} unreadable[] = {
    {"avif",
     {"????ftypavi"},
     "an AVIF picture, which cannot be read; `avifdec FILE FILE.png` converts it"},
    {"heic|heif|hif",
     {"????ftyphei", "????ftypmif1"},
     "a HEIF picture, which cannot be read; `heif-convert FILE FILE.jpg` converts it"},
    {"jxl",
     {"\xff\x0a", "????JXL "},
     "a JPEG XL picture, which cannot be read; `djxl FILE FILE.png` converts it"},
    {"arw|cr2|cr3|dng|nef|orf|pef|raf|rw2",
     {"????ftypcrx", "FUJIFILMCCD", "IIRO"},
     "a camera's raw file, which cannot be read; `dcraw -T FILE` develops it into a TIFF"},
    {"dcm|dicom",
     {NULL},
     "a DICOM file, which cannot be read; `dcmj2pnm +on2 FILE FILE.png` converts it"},
    {"jp2|j2k|jpx", {"????jP  ", "\xff\x4f\xff\x51"}, WITH_IMAGEMAGICK("a JPEG 2000 picture")},
    {"psd", {"8BPS"}, WITH_IMAGEMAGICK("a Photoshop document")},
    {"exr", {"\x76\x2f\x31\x01"}, WITH_IMAGEMAGICK("an OpenEXR picture")},
    {"pam|pfm", {"P7\n", "PF\n", "Pf\n"}, WITH_IMAGEMAGICK("a PAM or PFM picture")},
    {"svg", {"<svg"}, WITH_IMAGEMAGICK("an SVG drawing")},
    {"tga|ico|pcx|hdr", {NULL}, WITH_IMAGEMAGICK("a TGA, ICO, PCX or Radiance picture")},
    {"m4a|aac|wma|amr|caf|au",
     {"????ftypM4A", "#!AMR", "caff", ".snd"},
     WITH_FFMPEG("an AAC, WMA, AMR, CAF or AU sound")},
    {"mp4|mov|avi|mkv|webm",
     {"????ftyp", "RIFF????AVI ", "\x1a\x45\xdf\xa3"},
     "a video, which cannot be read; `ffmpeg -i FILE %04d.png` saves its frames"},
    {"zip", {"PK\x03\x04"}, "a zip archive; unpack it first, with `unzip FILE`"},
    {"npz", {NULL}, "a zip archive of NumPy's arrays; unpack it first, with `unzip FILE`"},
    {"tar|tgz|txz|tbz2|tar.gz|tar.xz|tar.bz2|tar.zst",
     {NULL},
     "a tar archive; unpack it first, with `tar -xf FILE`"},
    {"7z|rar", {"7z\xbc\xaf", "Rar!"}, "a 7z or RAR archive; unpack it first, with `7z x FILE`"},
};

static bool matches(const char *signature, size_t length, const char *data, size_t size)
{
    if (size < length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (signature[i] != '?' && signature[i] != data[i])
            return false;
    return true;
}

/* "P5" could be a table's first column, so a width or a comment must follow. */
static bool is_pnm(const char *data, size_t size)
{
    if (size < 3 || data[0] != 'P' || data[1] < '1' || data[1] > '6')
        return false;
    size_t at = 2;
    while (at + 1 < size && at + 1 < FORMAT_SIGNATURE_BYTES && data[at] &&
           strchr(" \t\r\n", data[at]))
        at++;
    return data[at] == '#' || (at > 2 && data[at] >= '0' && data[at] <= '9');
}

enum file_format format_of_content(const void *data, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (matches(signatures[i].bytes, signatures[i].size, data, size))
            return signatures[i].format;
    return is_pnm(data, size) ? FORMAT_PNM : FORMAT_UNKNOWN;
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
    return format >= FORMAT_PNG && format <= FORMAT_PNM;
}

bool format_is_sound(enum file_format format)
{
    return format >= FORMAT_WAV && format <= FORMAT_MP3;
}

const char *format_advice_for_name(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(unreadable); i++) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "*.@(%s)", unreadable[i].extensions);
        if (fnmatch(pattern, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return unreadable[i].advice;
    }
    return NULL;
}

const char *format_advice_for_content(const void *data, size_t size)
{
    enum { TAR_MAGIC_AT = 257 };
    if (size >= FORMAT_ADVICE_BYTES && memcmp((const char *)data + TAR_MAGIC_AT, "ustar", 5) == 0)
        return format_advice_for_name(".tar");
    for (size_t i = 0; i < COUNT_OF(unreadable); i++)
        for (size_t j = 0; j < COUNT_OF(unreadable[i].signatures); j++) {
            const char *signature = unreadable[i].signatures[j];
            if (signature && matches(signature, strlen(signature), data, size))
                return unreadable[i].advice;
        }
    return NULL;
}

enum td_status format_refuse(const void *data, size_t size, const char *wanted,
                             struct td_error *err)
{
    const char *advice = format_advice_for_content(data, size);
    enum file_format format = format_of_content(data, size);
    if (advice)
        return td_fail(err, TD_BAD_DATA, "its content is %s", advice);
    if (format != FORMAT_UNKNOWN)
        return td_fail(err, TD_BAD_DATA, "its content is %s, not %s", format_name(format), wanted);
    return size ? td_fail(err, TD_BAD_DATA, "not %s", wanted)
                : td_fail(err, TD_BAD_DATA, "the file is empty");
}
