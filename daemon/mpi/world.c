#include "daemon/mpi/world.h"

#include <assert.h>
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "base/system.h"

enum {
    MAX_MESSAGE = 1 << 28, /* elements: MPI counts in ints */
    IDLE_NANOSECONDS = 20 * 1000 * 1000,
};

struct world {
    struct collective collective; /* first, so that each is the other */
    MPI_Request *transfers;
    size_t transfer_count, transfer_room;
    int cpus;
};

static int message_size(size_t left)
{
    return left < MAX_MESSAGE ? (int)left : MAX_MESSAGE;
}

static bool reserve(struct collective *self, size_t transfers)
{
    struct world *world = (struct world *)self;
    if (transfers <= world->transfer_room)
        return true;
    MPI_Request *room = reallocarray(world->transfers, transfers, sizeof(MPI_Request));
    if (room) {
        world->transfers = room;
        world->transfer_room = transfers;
    }
    return room != NULL;
}

static MPI_Request *next_transfer(struct world *world, size_t count)
{
    assert(world->transfer_count < world->transfer_room && count <= COLLECTIVE_MOST_FLOATS);
    (void)count;
    return &world->transfers[world->transfer_count++];
}

static void start_sending(struct collective *self, int to, const float *values, size_t count)
{
    double start = monotonic_seconds();
    MPI_Isend(values, (int)count, MPI_FLOAT, to, 0, MPI_COMM_WORLD,
              next_transfer((struct world *)self, count));
    self->seconds += monotonic_seconds() - start;
}

static void start_receiving(struct collective *self, int from, float *values, size_t count)
{
    double start = monotonic_seconds();
    MPI_Irecv(values, (int)count, MPI_FLOAT, from, 0, MPI_COMM_WORLD,
              next_transfer((struct world *)self, count));
    self->seconds += monotonic_seconds() - start;
}

static void poll_transfers(struct collective *self)
{
    struct world *world = (struct world *)self;
    double start = monotonic_seconds();
    int complete;
    MPI_Testall((int)world->transfer_count, world->transfers, &complete, MPI_STATUSES_IGNORE);
    self->seconds += monotonic_seconds() - start;
}

static void wait_for_transfers(struct collective *self)
{
    struct world *world = (struct world *)self;
    double start = monotonic_seconds();
    MPI_Waitall((int)world->transfer_count, world->transfers, MPI_STATUSES_IGNORE);
    world->transfer_count = 0;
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
        .reserve = reserve,
        .send = start_sending,
        .receive = start_receiving,
        .poll = poll_transfers,
        .wait = wait_for_transfers,
        .sum_doubles = sum_doubles,
        .broadcast = broadcast,
    };
    int threading;
    MPI_Init_thread(argc, argv, MPI_THREAD_SERIALIZED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->collective.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->collective.size);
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
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    free(world->transfers);
    free(world);
}
