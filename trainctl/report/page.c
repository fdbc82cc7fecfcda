#include "trainctl/report/page.h"

#include <limits.h>
#include <math.h>
#include <resolv.h>
#include <string.h>

#include "base/text.h"

static const char style[] =
    "body{font:16px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:66rem;"
    "margin:0 auto;padding:1rem;overflow-wrap:anywhere}"
    "h1{font-size:1.7rem}h2{font-size:1.25rem;margin-top:2.2rem;border-bottom:1px solid #ccd2da}"
    "p{max-width:48rem}.verdict,.warning{padding:.6rem 1rem;border-left:5px solid #0072b2;"
    "background:#eef5fa}.verdict{font-size:1.15rem}.warning{border-color:#d55e00;"
    "background:#fdf2e9}.scroll{overflow-x:auto}table{border-collapse:collapse;margin:.6rem 0}"
    "th,td{padding:.25rem .7rem;border-bottom:1px solid #e2e6eb;text-align:left;vertical-align:top}"
    "th,td.n{overflow-wrap:normal}td.n,th.n{text-align:right;font-variant-numeric:tabular-nums}"
    "td.n{white-space:nowrap}.grid{display:grid;gap:1.2rem;"
    "grid-template-columns:repeat(auto-fill,minmax(min(100%,var(--least,19rem)),1fr))}"
    ".wide{--least:26rem}.small{--least:9rem}figure{margin:0;break-inside:avoid;font-size:.85rem}"
    ".row{display:flex;gap:4px}.row div{flex:1;min-width:0;color:#566070}"
    "img,svg{display:block;width:100%}svg text{font-size:12px;fill:#566070}"
    "code{font-size:.75rem;color:#566070}.key{margin-right:1em;display:inline-block}"
    ".key i{display:inline-block;width:.8em;height:.8em;margin-right:.3em}"
    "pre{white-space:pre-wrap;font-size:.8rem}.sign div{margin-top:3rem;"
    "border-top:1px solid #1c2430}*{print-color-adjust:exact}"
    "@media(max-width:30rem){table{font-size:.8rem}th,td{padding:.2rem .3rem}}";

void page_begin(struct buffer *page, const char *title)
{
    page_add(page, "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>"
                   "<meta name=viewport content='width=device-width,initial-scale=1'>"
                   "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                   "img-src data:; style-src 'unsafe-inline'\"><link rel=icon href='data:,'>");
    page_wrap(page, "<title>Report on ", title, "</title>\n");
    buffer_printf(page, "<style>%s</style>\n<body>", style);
    page_wrap(page, "<h1>Report on ", title, "</h1>\n");
}

void page_end(struct buffer *page)
{
    page_add(page, "<h2>Approval</h2><div class='grid small sign'><div>Name</div><div>Date</div>"
                   "<div>Signature</div></div></body></html>\n");
}

void page_add(struct buffer *page, const char *html)
{
    buffer_append(page, html, strlen(html));
}

void page_text(struct buffer *page, const char *text)
{
    char printable[2 * PATH_MAX];
    for (const char *c = text_printable(printable, sizeof printable, text); *c; c++) {
        if (strchr("<>&\"'", *c))
            buffer_printf(page, "&#%d;", *c);
        else
            buffer_append(page, c, 1);
    }
}

void page_wrap(struct buffer *page, const char *before, const char *text, const char *after)
{
    page_add(page, before);
    page_text(page, text);
    page_add(page, after);
}

void page_number(struct buffer *page, double value, int decimals, const char *unit)
{
    if (isnan(value))
        page_add(page, "<td class=n>&ndash;");
    else
        buffer_printf(page, "<td class=n>%.*f%s", decimals, value, unit);
}

void page_picture(struct buffer *page, const struct buffer *png, const char *caption)
{
    page_wrap(page, "<div><img alt=\"", caption, "\" src=\"data:image/png;base64,");
    size_t size = (png->size + 2) / 3 * 4;
    char *text = buffer_extend(page, size);
    if (text) /* a buffer has room for a final NUL */
        b64_ntop((const unsigned char *)png->data, png->size, text, size + 1);
    page_wrap(page, "\">", caption, "</div>");
}

const unsigned char *page_colour(int index)
{
    static const unsigned char colours[][3] = {
        {0, 114, 178},  {213, 94, 0},   {0, 158, 115}, {204, 121, 167}, {230, 159, 0},
        {86, 180, 233}, {102, 51, 153}, {120, 80, 40}, {150, 170, 30},  {90, 90, 90}};
    return colours[(size_t)index % COUNT_OF(colours)];
}

void page_key(struct buffer *page, int colour, const char *name)
{
    const unsigned char *rgb = page_colour(colour);
    buffer_printf(page, "<span class=key><i style='background:#%02x%02x%02x'></i>", rgb[0], rgb[1],
                  rgb[2]);
    page_wrap(page, "", name, "</span> ");
}
