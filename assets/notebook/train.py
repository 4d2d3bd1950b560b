"""A stand-in for training: it descends a parabola, and needs no GPU or library."""

import argparse
import os
import time

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
rate = parser.parse_args().lr
weight, first_rank = 5.0, os.environ.get("RANK", "0") == "0"
for epoch in range(1, 6):
    weight -= rate * 2 * weight
    time.sleep(0.5)
    if first_rank:
        print(f"epoch {epoch}/5 loss={weight**2:.4f}")
if first_rank:
    print(f"final loss {weight**2:.4f} with lr {rate} on {os.environ.get('WORLD_SIZE', 1)} ranks")
