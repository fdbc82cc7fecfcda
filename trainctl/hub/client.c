#include "trainctl/hub/client.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"

#define DEFAULT_ENDPOINT "https://huggingface.co"
#define MAX_FILE_BYTES (UINT64_C(16) << 30)

enum {
    MAX_REDIRECTS = 10,
    MAX_TOKEN_BYTES = 4096,
    FRUITLESS_TRIES = 3,
    /* Seconds of silence. Whatever the environment says, a mute hub is known soon. */
    FIRST_ANSWER_DEFAULT = 5,
    FIRST_ANSWER_LIMIT = 10,
    LATER_DEFAULT = 30,
};

struct hub_client {
    const struct hub_model *model;
    const struct progress *progress;
    struct http *http;
    struct http_response response; /* the latest */
    struct buffer endpoint, token, url;
    size_t origin_length; /* of the endpoint's "https://host:port" */
    bool answered;
};

static bool has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static enum td_status read_endpoint(struct hub_client *client, struct td_error *err)
{
    const char *chosen = hub_variable("HF_ENDPOINT"), *url = chosen ? chosen : DEFAULT_ENDPOINT;
    if (!has_prefix(url, "https://") && !has_prefix(url, "http://"))
        return td_fail(err, TD_BAD_USAGE, "HF_ENDPOINT must start with https:// or http://");
    size_t length = strlen(url), host = strcspn(url, "/") + 2;
    while (length > host && url[length - 1] == '/')
        length--;
    client->origin_length = host + strcspn(url + host, "/");
    buffer_append(&client->endpoint, url, length);
    return buffer_status(&client->endpoint, err);
}

/* From HF_TOKEN, else from the file that `hf auth login` writes. */
static enum td_status read_token(struct buffer *token, struct td_error *err)
{
    const char *given = hub_variable("HF_TOKEN"), *file = hub_variable("HF_TOKEN_PATH");
    char home[PATH_MAX], path[PATH_MAX];
    if (!file && hub_home(home, err) == TD_OK && path_format(path, err, "%s/token", home) == TD_OK)
        file = path;
    if (given)
        buffer_printf(token, "%s", given);
    else if (file && path_exists(file))
        TD_TRY(read_file(file, MAX_TOKEN_BYTES, token, err));
    size_t kept = 0;
    for (size_t i = 0; i < token->size; i++)
        if (isgraph((unsigned char)token->data[i]))
            token->data[kept++] = token->data[i];
    if (token->data)
        token->data[token->size = kept] = '\0';
    return buffer_status(token, err);
}

enum td_status hub_client_open(const struct hub_model *model, const struct progress *progress,
                               struct hub_client **out, struct td_error *err)
{
    struct hub_client *client = *out = calloc(1, sizeof *client);
    if (!client)
        return td_no_memory(err);
    client->model = model;
    client->progress = progress;
    TD_TRY(read_endpoint(client, err));
    TD_TRY(read_token(&client->token, err));
    return http_open(&client->http, err);
}

void hub_client_close(struct hub_client *client)
{
    if (!client)
        return;
    http_close(client->http);
    http_response_free(&client->response);
    buffer_free(&client->endpoint);
    buffer_free(&client->token);
    buffer_free(&client->url);
    free(client);
}

/* The endpoint without its scheme, or a password that it may hold. */
static const char *hub_name(const struct hub_client *client)
{
    const char *url = client->endpoint.data, *at = memrchr(url, '@', client->origin_length);
    return at ? at + 1 : strchr(url, '/') + 2;
}

static long seconds_from(const char *variable, long fallback, long limit)
{
    const char *text = hub_variable(variable);
    double seconds = text ? strtod(text, NULL) : 0;
    return seconds > 0 ? (long)fmin(ceil(seconds), (double)limit) : fallback;
}

static enum td_status start_at(struct hub_client *client, const char *file, struct td_error *err)
{
    struct buffer *url = &client->url;
    buffer_clear(url);
    buffer_printf(url, "%s/%s/resolve/", client->endpoint.data, client->model->name);
    for (const char *next = client->model->revision; *next; next++)
        buffer_printf(url, *next == '/' ? "%%2F" : "%c", *next);
    buffer_printf(url, "/%s", file);
    return buffer_status(url, err);
}

static enum td_status follow_redirect(struct hub_client *client, int count, struct td_error *err)
{
    const char *location = client->response.location.data;
    bool plain_allowed = has_prefix(client->endpoint.data, "http://");
    if (count == MAX_REDIRECTS)
        return td_fail(err, TD_BAD_DATA, "more than %d redirects", MAX_REDIRECTS);
    if (!has_prefix(location, "https://") && !(plain_allowed && has_prefix(location, "http://")))
        return td_fail(err, TD_BAD_DATA, "refusing a redirect to %.*s:, which is not https",
                       (int)strcspn(location, ":"), location);
    buffer_clear(&client->url);
    buffer_printf(&client->url, "%s", location);
    return buffer_status(&client->url, err);
}

static enum td_status explain_code(const struct hub_client *client, struct td_error *err)
{
    long code = client->response.code;
    const char *reason = http_header(&client->response, "X-Error-Code");
    if (code / 100 == 2 || client->response.location.size > 0)
        return TD_OK;
    td_error_set(err, "%s answered %ld", hub_name(client), code);
    const char *advice =
        reason && strcmp(reason, "RevisionNotFound") == 0 ? "the model has no such revision"
        : reason && strcmp(reason, "EntryNotFound") == 0  ? "the model has no such file"
        : code != 401 && code != 403 && code != 404       ? NULL
        : !strchr(client->model->name, '/') ? "a name starts with its owner, as in timm/NAME"
        : code == 404                       ? "it has no such model, revision or file"
        : client->token.size > 0 ? "check the name, and that your token gives access to the model"
                                 : "check the name; a private or gated model needs HF_TOKEN";
    if (advice)
        return td_fail(err, TD_BAD_DATA, "%s: %s", err->message, advice);
    return code >= 500 || code == 408 || code == 429 ? TD_IO : TD_BAD_DATA;
}

/* One request to the current URL, which must succeed or redirect. */
static enum td_status ask(struct hub_client *client, struct http_request request,
                          struct td_error *err)
{
    size_t origin = client->origin_length;
    request.url = client->url.data;
    request.progress = client->progress;
    if (client->token.size > 0 && strncasecmp(request.url, client->endpoint.data, origin) == 0 &&
        request.url[origin] == '/')
        request.token = client->token.data;
    enum td_status st = http_send(client->http, &request, &client->response, err);
    if (st == TD_IO && !client->answered)
        return td_wrap(err, st, "cannot reach %s", hub_name(client));
    TD_TRY(st);
    client->answered = true;
    return explain_code(client, err);
}

/* Takes an entity tag out of its quotes. It will name a file. */
static bool parse_checksum(const char *tag, struct hub_file *file)
{
    tag += has_prefix(tag, "W/") ? 2 : 0;
    tag += *tag == '"';
    size_t length = 0;
    while (isalnum((unsigned char)tag[length]) || tag[length] == '-' || tag[length] == '_')
        length++;
    snprintf(file->checksum, sizeof file->checksum, "%.*s", (int)length, tag);
    return length > 0 && length < sizeof file->checksum && (!tag[length] || tag[length] == '"');
}

/* A large file lies on another host, and the hub describes it in the redirect's X-Linked headers.
 * A renamed model is a redirect without them. */
enum td_status hub_client_describe(struct hub_client *client, struct hub_file *file,
                                   struct td_error *err)
{
    const struct http_response *response = &client->response;
    struct http_request request = {
        .activity = "asking the hub",
        .total_bytes = 1,
        .silence_seconds =
            client->answered
                ? seconds_from("HF_HUB_ETAG_TIMEOUT", LATER_DEFAULT, INT_MAX)
                : seconds_from("HF_HUB_ETAG_TIMEOUT", FIRST_ANSWER_DEFAULT, FIRST_ANSWER_LIMIT),
    };
    TD_TRY(start_at(client, file->name, err));
    const char *tag = NULL;
    for (int redirects = 0;; redirects++) {
        TD_TRY(ask(client, request, err));
        const char *commit = http_header(response, "X-Repo-Commit");
        if (commit && hub_is_commit(commit) && !*file->commit)
            memcpy(file->commit, commit, sizeof file->commit);
        tag = http_header(response, "X-Linked-ETag");
        if (tag || response->location.size == 0)
            break;
        TD_TRY(follow_redirect(client, redirects, err));
    }
    const char *size = http_header(response, "X-Linked-Size");
    if (!size && response->location.size == 0)
        size = http_header(response, "Content-Length");
    file->size_bytes = size ? strtoull(size, NULL, 10) : 0;
    tag = tag ? tag : http_header(response, "ETag");
    if (!*file->commit || !tag || !parse_checksum(tag, file))
        return td_fail(err, TD_IO,
                       "%s did not answer as a hub does, with a valid X-Repo-Commit and ETag; "
                       "check HF_ENDPOINT and any proxy",
                       hub_name(client));
    if (file->size_bytes > MAX_FILE_BYTES)
        return td_fail(err, TD_BAD_DATA, "larger than the limit of %d GiB",
                       (int)(MAX_FILE_BYTES >> 30));
    return TD_OK;
}

struct download {
    int fd;
    uint64_t size_bytes, limit_bytes;
};

static enum td_status store(void *context, uint64_t offset, const void *data, size_t size,
                            struct td_error *err)
{
    struct download *download = context;
    if (offset + size > download->limit_bytes)
        return td_fail(err, TD_BAD_DATA, "the server sent more than it had announced");
    if ((offset < download->size_bytes && ftruncate(download->fd, (off_t)offset) != 0) ||
        lseek(download->fd, (off_t)offset, SEEK_SET) < 0 || !write_fully(download->fd, data, size))
        return td_fail_errno(err, TD_IO, "writing to the cache");
    download->size_bytes = offset + size;
    return TD_OK;
}

static enum td_status download_once(struct hub_client *client, const struct hub_file *file,
                                    struct download *download, struct td_error *err)
{
    char activity[HUB_MAX_NAME + 32];
    snprintf(activity, sizeof activity, "downloading %s", client->model->name);
    struct http_request request = {
        .receive = store,
        .context = download,
        .first_byte = download->size_bytes,
        .activity = activity,
        .total_bytes = file->size_bytes,
        .silence_seconds = seconds_from("HF_HUB_DOWNLOAD_TIMEOUT", LATER_DEFAULT, INT_MAX),
    };
    TD_TRY(start_at(client, file->name, err));
    TD_TRY(ask(client, request, err));
    for (int redirects = 0; client->response.location.size > 0; redirects++) {
        TD_TRY(follow_redirect(client, redirects, err));
        TD_TRY(ask(client, request, err));
    }
    return download->size_bytes < file->size_bytes ? td_fail(err, TD_IO, "it ended too early")
                                                   : TD_OK;
}

enum td_status hub_client_download(struct hub_client *client, const struct hub_file *file, int fd,
                                   struct td_error *err)
{
    off_t present = lseek(fd, 0, SEEK_END);
    struct download download = {
        .fd = fd,
        .size_bytes = present > 0 ? (uint64_t)present : 0,
        .limit_bytes = file->size_bytes ? file->size_bytes : MAX_FILE_BYTES,
    };
    enum td_status st = TD_IO;
    uint64_t furthest = download.size_bytes;
    for (int fruitless = 0; st == TD_IO && fruitless < FRUITLESS_TRIES;) {
        if (download.size_bytes >= download.limit_bytes)
            return TD_OK;
        usleep((useconds_t)fruitless * 250000);
        st = download_once(client, file, &download, err);
        fruitless = download.size_bytes > furthest ? 0 : fruitless + 1;
        furthest = download.size_bytes > furthest ? download.size_bytes : furthest;
    }
    return st == TD_IO ? td_wrap(err, st, "the download broke off") : st;
}
