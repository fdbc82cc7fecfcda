#include "pipeline/import/file_bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"

/* A larger file is mapped, so that one whose header rules it out costs no memory. */
enum { MAX_COPIED_BYTES = 16 << 20 };
enum { DIGEST_BLOCK_BYTES = 64 * 1024, EMPTY_DIGEST = 1 }; /* runs store digests: never change */

static _Thread_local struct file_bytes *mapping;
static struct sigaction earlier_action;

/* Reading a mapping beyond the end of a file that was cut raises SIGBUS. With zeros in the file's
 * place the decoder comes to its end, and frees what it holds. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    struct file_bytes *bytes = mapping;
    if (bytes && (uintptr_t)info->si_addr - (uintptr_t)bytes->span.data < bytes->span.size &&
        mmap((void *)bytes->span.data, bytes->span.size, PROT_READ,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
        bytes->cut = true;
        return;
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static void install_handler(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              &earlier_action);
}

static enum td_status map(struct file_bytes *bytes, struct td_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    sigset_t bus; /* our threads block all signals, and a blocked fault is fatal */
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus, NULL);

    bytes->span.data = mmap(NULL, bytes->span.size, PROT_READ, MAP_PRIVATE, bytes->fd, 0);
    if (bytes->span.data == MAP_FAILED)
        return fail_to_read(bytes->file->path, err);
    mapping = bytes;
    return TD_OK;
}

/* The listing knows the size, which saves two of five system calls: with small files, a tenth of
 * an import's time. Asking for one byte more shows a file that has grown. */
static enum td_status copy(struct file_bytes *bytes, struct td_error *err)
{
    size_t size = 0, expected = bytes->span.size;
    uint8_t *data = malloc(expected + 1);
    if (!data)
        return td_no_memory(err);
    ssize_t got;
    do
        got = TEMP_FAILURE_RETRY(read(bytes->fd, data + size, expected + 1 - size));
    while (got > 0 && (size += (size_t)got) < expected);
    if (got < 0) {
        free(data);
        return fail_to_read(bytes->file->path, err);
    }
    bytes->span = (struct byte_span){data, size};
    bytes->cut = size != expected;
    return TD_OK;
}

enum td_status file_bytes_open(const struct listed_file *file, bool partly, struct file_bytes *out,
                               struct td_error *err)
{
    *out = (struct file_bytes){.span.size = file->size_bytes,
                               .file = file,
                               .mapped = file->size_bytes > (partly ? 0 : MAX_COPIED_BYTES),
                               .fd = open(file->path, O_RDONLY | O_CLOEXEC)};
    if (out->fd < 0)
        return fail_to_read(file->path, err);
    enum td_status st = out->mapped ? map(out, err) : copy(out, err);
    if (st != TD_OK)
        close(out->fd);
    return st;
}

enum td_status file_bytes_close(struct file_bytes *bytes, enum td_status st, struct td_error *err)
{
    bool changed = bytes->cut;
    if (bytes->mapped) {
        struct stat info;
        changed |= fstat(bytes->fd, &info) == 0 && !listed_file_is_current(bytes->file, &info);
        mapping = NULL;
        munmap((void *)bytes->span.data, bytes->span.size);
    } else {
        free((void *)bytes->span.data);
    }
    close(bytes->fd);
    return changed ? td_fail(err, TD_BAD_DATA, "changed while being read") : st;
}

uint64_t digest_of_bytes(struct byte_span bytes)
{
    uint64_t digest = EMPTY_DIGEST;
    for (size_t at = 0; at < bytes.size; at += DIGEST_BLOCK_BYTES) {
        size_t left = bytes.size - at;
        digest = hash_extend(digest, bytes.data + at,
                             left < DIGEST_BLOCK_BYTES ? left : DIGEST_BLOCK_BYTES);
    }
    return digest;
}

enum td_status file_digest(struct listed_file *file, const struct progress *progress,
                           struct td_error *err)
{
    if (file->digest)
        return TD_OK;
    file->digest = EMPTY_DIGEST;
    FILE *stream = fopen(file->path, "rbe");
    if (!stream) {
        enum td_status st = fail_to_read(file->path, err);
        return st == TD_BAD_DATA ? TD_OK : st;
    }
    enum td_status st = TD_OK;
    char block[DIGEST_BLOCK_BYTES];
    for (size_t got; st == TD_OK && (got = fread(block, 1, sizeof block, stream)) > 0;) {
        file->digest = hash_extend(file->digest, block, got);
        st = progress_update(progress, "reading files", 0, 0) ? TD_OK : TD_CANCELLED;
    }
    if (ferror(stream))
        st = fail_to_read(file->path, err);
    fclose(stream);
    return st;
}
