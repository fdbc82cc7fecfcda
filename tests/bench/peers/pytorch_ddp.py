"""Steps per second of DistributedDataParallel: two one-thread ranks that share each batch."""

import os
import time

import torch
from torch import distributed, multiprocessing
from torch.nn.parallel import DistributedDataParallel

from bench import job_file
from bench.peers import common, pytorch

RANKS = 2


def shared_clock():
    """Rank 0's time, so that all ranks decide on the same number of steps."""
    now = torch.tensor(time.perf_counter(), dtype=torch.float64)
    distributed.broadcast(now, 0)
    return now.item()


def run_rank(rank, job, folder, seconds, results):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/ranks", world_size=RANKS, rank=rank)
    network = DistributedDataParallel(pytorch.Network(job), gradient_as_bucket_view=True)
    size = job_file.batch_size(job)
    share = slice(rank * size // RANKS, (rank + 1) * size // RANKS)
    batches = common.ready_batches(folder, size, lambda array: pytorch.as_tensor(array[share]))
    step = pytorch.training_step(job, network, batches, job_file.precision_of(job))
    results.put(common.calls_per_second(step, seconds, shared_clock))
    distributed.destroy_process_group()


def measure(job, folder, seconds):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    results = multiprocessing.get_context("spawn").SimpleQueue()
    multiprocessing.spawn(run_rank, (job, folder, seconds, results), RANKS)
    return results.get()


if __name__ == "__main__":
    common.main(measure)
