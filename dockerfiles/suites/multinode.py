"""Joins the tasks of a cluster job with jax.distributed, and adds up a value across all their devices.

The suite mounts this file, so it is a part of no image.
"""

import json
import os
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

tasks, task = int(os.environ["IMGBUILD_TASKS"]), int(os.environ["IMGBUILD_TASK"])
on_gpus = not os.environ.get("CPU_ONLY")
if on_gpus:
    # Otherwise JAX falls back to the CPU, and a broken CUDA image would pass.
    jax.config.update("jax_platforms", "cuda")
jax.distributed.initialize(
    coordinator_address=os.environ["IMGBUILD_COORDINATOR"],
    num_processes=tasks,
    process_id=task,
    # There is one task on each node, so it takes all the GPUs there. Under Slurm, JAX would take only one.
    cluster_detection_method="deactivate",
)
if tasks < 2 or jax.process_count() != tasks:
    raise SystemExit(f"JAX joined {jax.process_count()} of {tasks} tasks, and at least 2 are needed")

# Each task knows only its own part, so the total is right only if the parts crossed between the tasks.
sharding = NamedSharding(Mesh(np.array(jax.devices()), ("devices",)), PartitionSpec("devices"))
parts = jax.make_array_from_process_local_data(sharding, np.full(jax.local_device_count(), task + 1, np.int32))
total = int(jax.jit(lambda values: values.sum())(parts))
expected = sum(device.process_index + 1 for device in jax.devices())

node = os.environ.get("SLURMD_NODENAME", os.uname().nodename)
print(f"task {task} of {tasks} on {node}: the sum over {jax.device_count()} {jax.default_backend()} devices is {total}")
if total != expected:
    raise SystemExit(f"the sum should be {expected}")
if task == 0:
    metrics = {"processes": jax.process_count(), "devices": jax.device_count(), "sum": total}
    Path(os.environ["IMGBUILD_RESULTS"], "all-reduce_metrics.json").write_text(json.dumps(metrics))
jax.distributed.shutdown()
