#include "daemon/mpi/world.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/log.h"
#include "base/system.h"

enum {
    MAX_STARTED_SUMS = 64,
    MAX_MESSAGE = 1 << 28, /* elements: MPI counts in ints */
    FEWEST_RANKS_TO_COPY = 4,
    IDLE_NANOSECONDS = 20 * 1000 * 1000,
};

struct world {
    struct collective collective; /* first, so that each is the other */
    MPI_Comm gradients;           /* started sums, apart from the calls made meanwhile */
    MPI_Request sums[MAX_STARTED_SUMS];
    float *copies[MAX_STARTED_SUMS]; /* what each one sends, or NULL */
    int sum_count;
    int cpus;
};

static int message_size(size_t left)
{
    return left < MAX_MESSAGE ? (int)left : MAX_MESSAGE;
}

static void complete_sums(struct world *world)
{
    MPI_Waitall(world->sum_count, world->sums, MPI_STATUSES_IGNORE);
    while (world->sum_count > 0)
        free(world->copies[--world->sum_count]);
}

/* Open MPI sums in place along a tree, which passes all the values 2 log2(ranks) times in a row.
 * Given a copy and enough ranks, it scatters and gathers instead, and passes them about twice. */
static float *copy_to_send(const struct world *world, const float *values, size_t count)
{
    if (world->collective.size < FEWEST_RANKS_TO_COPY)
        return NULL;
    float *copy = malloc(count * sizeof *copy);
    if (copy)
        return memcpy(copy, values, count * sizeof *copy);
    log_error("rank %d: out of memory", world->collective.rank);
    MPI_Abort(MPI_COMM_WORLD, td_exit_status(TD_NO_MEMORY));
    return NULL;
}

static void sum_start(struct collective *self, float *values, size_t count)
{
    struct world *world = (struct world *)self;
    double start = monotonic_seconds();
    for (size_t done = 0; done < count; done += MAX_MESSAGE) {
        if (world->sum_count == MAX_STARTED_SUMS)
            complete_sums(world);
        int size = message_size(count - done);
        float *copy = copy_to_send(world, values + done, (size_t)size);
        world->copies[world->sum_count] = copy;
        MPI_Iallreduce(copy ? copy : MPI_IN_PLACE, values + done, size, MPI_FLOAT, MPI_SUM,
                       world->gradients, &world->sums[world->sum_count++]);
    }
    self->seconds += monotonic_seconds() - start;
}

static void sum_poll(struct collective *self)
{
    struct world *world = (struct world *)self;
    double start = monotonic_seconds();
    int complete;
    MPI_Testall(world->sum_count, world->sums, &complete, MPI_STATUSES_IGNORE);
    self->seconds += monotonic_seconds() - start;
}

static void sum_wait(struct collective *self)
{
    double start = monotonic_seconds();
    complete_sums((struct world *)self);
    self->seconds += monotonic_seconds() - start;
}

static void sum_doubles(struct collective *self, double *values, size_t count)
{
    double start = monotonic_seconds();
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    self->seconds += monotonic_seconds() - start;
}

/* MPI's own waits spin. */
static void broadcast_idly(void *data, int size, int root)
{
    MPI_Request request;
    MPI_Ibcast(data, size, MPI_BYTE, root, MPI_COMM_WORLD, &request);
    for (int complete = 0, polls = 0; !complete; polls++) {
        if (polls > 0 && polls % 32 == 0) /* a message takes several polls to come through */
            nanosleep(&(struct timespec){.tv_nsec = IDLE_NANOSECONDS}, NULL);
        MPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void broadcast(struct collective *self, int root, void *data, size_t size, bool idle)
{
    double start = monotonic_seconds();
    for (size_t done = 0; done < size; done += MAX_MESSAGE) {
        char *part = (char *)data + done;
        if (idle)
            broadcast_idly(part, message_size(size - done), root);
        else
            MPI_Bcast(part, message_size(size - done), MPI_BYTE, root, MPI_COMM_WORLD);
    }
    self->seconds += idle ? 0 : monotonic_seconds() - start;
}

static int share_of_cpus(void)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    int users[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        users[cpu] = CPU_ISSET(cpu, &allowed);

    MPI_Comm machine;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
    MPI_Comm_free(&machine);

    int sharers = 1;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && users[cpu] > sharers)
            sharers = users[cpu];
    int share = available_cpus() / sharers;
    return share > 1 ? share : 1;
}

enum td_status world_open(int *argc, char ***argv, struct world **out, struct td_error *err)
{
    struct world *world = *out = calloc(1, sizeof *world);
    if (!world)
        return td_no_memory(err);
    world->collective = (struct collective){
        .sum_start = sum_start,
        .sum_poll = sum_poll,
        .sum_wait = sum_wait,
        .sum_doubles = sum_doubles,
        .broadcast = broadcast,
    };
    int threading;
    MPI_Init_thread(argc, argv, MPI_THREAD_SERIALIZED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->collective.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->collective.size);
    MPI_Comm_dup(MPI_COMM_WORLD, &world->gradients);
    world->cpus = share_of_cpus();
    if (threading < MPI_THREAD_SERIALIZED)
        return td_fail(err, TD_IO, "this MPI library was built without support for threads");
    return TD_OK;
}

struct collective *world_collective(struct world *world)
{
    return &world->collective;
}

int world_cpus(const struct world *world)
{
    return world->cpus;
}

void world_close(struct world *world)
{
    if (!world)
        return;
    MPI_Comm_free(&world->gradients);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    free(world);
}
