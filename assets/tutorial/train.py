"""Pretends to train for the tutorial. It needs no GPU and no library."""

import argparse
import math
import os
import time

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--batch", type=int, default=64)
parser.add_argument("--steps", type=int, default=40)
args = parser.parse_args()

# Not every site kills a job that takes too much, so it pretends to run out.
if args.batch * 8 > int(os.environ.get("SLURM_MEM_PER_NODE", "1024")):
    raise MemoryError(f"cannot allocate a batch of {args.batch}")
best = 0.3 + math.log10(args.lr / 0.01) ** 2 / 4 + 8 / args.batch
for step in range(1, args.steps + 1):
    time.sleep(1)
    print(f"step {step}/{args.steps} loss={best + 20 / (step + 10):.3f}", flush=True)
