#include "trainctl/hub/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/system.h"

#define LIBCURL "libcurl.so.4"

enum { CONNECT_SECONDS = 4, MAX_HEADER_BYTES = 1 << 20, HTTP_PARTIAL_CONTENT = 206 };

/* libcurl brings some thirty libraries with it. Linked, they would slow down and enlarge every
 * command, so it is loaded by the few that use the network. */
#define CURL_FUNCTIONS(X)                                                                          \
    X(easy_init)                                                                                   \
    X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror) X(easy_cleanup)

struct http {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
    CURL *easy;
};

/* What the callbacks of one request share. */
struct exchange {
    const struct http *http;
    const struct http_request *request;
    struct http_response *response;
    uint64_t received_bytes;
    double heard_seconds;
    enum td_status status; /* why a callback gave up */
    struct td_error *err;
};

enum td_status http_open(struct http **out, struct td_error *err)
{
    *out = NULL;
    struct http http = {0};
    void *library = dlopen(LIBCURL, RTLD_NOW);
    bool whole = library != NULL;
#define LOAD(name) whole = whole && (http.name = dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(LOAD)
    if (!whole)
        return td_fail(err, TD_IO, "downloads need libcurl (Debian's libcurl4): %s", dlerror());
    *out = malloc(sizeof http);
    if (!*out)
        return td_no_memory(err);
    http.easy = http.easy_init();
    **out = http;
    return http.easy ? TD_OK : td_fail(err, TD_IO, "libcurl failed to start");
}

void http_close(struct http *http)
{
    if (http)
        http->easy_cleanup(http->easy);
    free(http);
}

/* Where the next piece of the body belongs. */
static uint64_t position(const struct exchange *exchange)
{
    long code = exchange->response->code;
    bool whole = code / 100 == 2 && code != HTTP_PARTIAL_CONTENT;
    return (whole ? 0 : exchange->request->first_byte) + exchange->received_bytes;
}

static size_t take_header(char *line, size_t one, size_t size, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    struct http_response *response = exchange->response;
    exchange->heard_seconds = monotonic_seconds();
    exchange->http->easy_getinfo(exchange->http->easy, CURLINFO_RESPONSE_CODE, &response->code);
    size_t length = size;
    while (length > 0 && (unsigned char)line[length - 1] <= ' ')
        length--;
    buffer_append(&response->headers, line, length);
    buffer_append(&response->headers, "", 1);
    return response->headers.size <= MAX_HEADER_BYTES ? size : 0;
}

static size_t take_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    const struct http_request *request = exchange->request;
    if (exchange->response->code / 100 != 2)
        return size;
    exchange->status =
        request->receive(request->context, position(exchange), data, size, exchange->err);
    exchange->received_bytes += size;
    exchange->heard_seconds = monotonic_seconds();
    return exchange->status == TD_OK ? size : 0;
}

/* Called at least once a second. */
static int watch(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    struct exchange *exchange = context;
    const struct http_request *request = exchange->request;
    if (!progress_update(request->progress, request->activity, position(exchange),
                         request->total_bytes))
        exchange->status = TD_CANCELLED;
    else if (monotonic_seconds() - exchange->heard_seconds > (double)request->silence_seconds)
        exchange->status = td_fail(exchange->err, TD_IO, "timed out after %ld s of silence",
                                   request->silence_seconds);
    return exchange->status != TD_OK;
}

/* The variables that curl's and Python's users set. libcurl reads none of them. */
static const char *chosen_authorities(void)
{
    static const char *const names[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = getenv(names[i]);
        if (path && *path)
            return path;
    }
    return NULL;
}

static void set_options(struct exchange *exchange, char *problem)
{
    const struct http *http = exchange->http;
    const struct http_request *request = exchange->request;
    const char *authorities = chosen_authorities();
    char range[32];
    snprintf(range, sizeof range, "%" PRIu64 "-", request->first_byte);
#define SET(option, value) http->easy_setopt(http->easy, CURLOPT_##option, value)
    SET(URL, request->url);
    SET(USERAGENT, "trainerd/" TRAINERD_VERSION);
    SET(NOBODY, request->receive ? 0L : 1L);
    SET(RANGE, request->first_byte ? range : NULL);
    SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(SUPPRESS_CONNECT_HEADERS, 1L);
    SET(ERRORBUFFER, problem);
    SET(HEADERFUNCTION, take_header);
    SET(HEADERDATA, exchange);
    SET(WRITEFUNCTION, take_body);
    SET(WRITEDATA, exchange);
    SET(XFERINFOFUNCTION, watch);
    SET(XFERINFODATA, exchange);
    SET(NOPROGRESS, 0L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    SET(QUICK_EXIT, 1L); /* do not wait for a name server after the time is up */
#endif
    if (authorities)
        SET(CAINFO, authorities);
    if (request->token) {
        SET(HTTPAUTH, CURLAUTH_BEARER);
        SET(XOAUTH2_BEARER, request->token);
    }
}

enum td_status http_send(struct http *http, const struct http_request *request,
                         struct http_response *response, struct td_error *err)
{
    struct exchange exchange = {http, request, response, 0, monotonic_seconds(), TD_OK, err};
    char problem[CURL_ERROR_SIZE] = "";
    set_options(&exchange, problem); /* copies the URL, which may be the last location */
    response->code = 0;
    buffer_clear(&response->headers);
    buffer_clear(&response->location);

    CURLcode result = http->easy_perform(http->easy);
    const char *location = NULL;
    http->easy_getinfo(http->easy, CURLINFO_REDIRECT_URL, &location);
    buffer_printf(&response->location, "%s", location ? location : "");
    http->easy_reset(http->easy);

    TD_TRY(exchange.status);
    if (result != CURLE_OK)
        return td_fail(err, TD_IO, "%s", *problem ? problem : http->easy_strerror(result));
    return response->headers.failed || response->location.failed ? td_no_memory(err) : TD_OK;
}

const char *http_header(const struct http_response *response, const char *name)
{
    const struct buffer *headers = &response->headers;
    size_t length = strlen(name);
    for (size_t at = 0; at < headers->size; at += strlen(headers->data + at) + 1) {
        const char *line = headers->data + at;
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

void http_response_free(struct http_response *response)
{
    buffer_free(&response->headers);
    buffer_free(&response->location);
}
