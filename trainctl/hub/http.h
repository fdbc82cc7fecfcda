/* One HTTP request, on libcurl. It obeys https_proxy, http_proxy, no_proxy and SSL_CERT_FILE, and
 * leaves redirects to the caller, who knows where a token may go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/progress.h"

struct http_request {
    const char *url;
    const char *token;    /* sent as a bearer token; or NULL */
    long silence_seconds; /* how long a server that was reached may send nothing */
    /* NULL for a HEAD request. Takes the body of a successful answer, in pieces that belong at
     * `offset` in the whole file. */
    enum td_status (*receive)(void *context, uint64_t offset, const void *data, size_t size,
                              struct td_error *err);
    void *context;
    uint64_t first_byte; /* to ask for; a server may start from 0 all the same */
    /* Told of `activity`, and how much of `total_bytes` is there. May be NULL. */
    const struct progress *progress;
    const char *activity;
    uint64_t total_bytes;
};

/* Zero-initialise it. */
struct http_response {
    long code;
    struct buffer headers;  /* each ended by a NUL */
    struct buffer location; /* absolute; empty unless it is a redirect */
};

/* Keeps connections between requests. */
struct http;

enum td_status http_open(struct http **out, struct td_error *err);
void http_close(struct http *http);

/* Any complete answer is TD_OK, whatever its code. No answer, or a broken one, is TD_IO. */
enum td_status http_send(struct http *http, const struct http_request *request,
                         struct http_response *response, struct td_error *err);

/* A header's value, or NULL. */
const char *http_header(const struct http_response *response, const char *name);
void http_response_free(struct http_response *response);
