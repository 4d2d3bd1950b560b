#!/usr/bin/env python3
"""Make the README's animation, by pressing keys in the demo.

    scripts/animation.py BINARY assets/screenshots/demo.gif

Needs tmux, and what screenshot.py needs.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from PIL import Image
from screenshot import DARK, render

COLUMNS, ROWS = 112, 32
# By then a part of the sweep has finished.
LEAD_IN_SECONDS = 70
# Keys as tmux names them, and for how many seconds the screen after them is shown.
SCENES = [
    (["j"], 4),
    (["Escape"], 1),
    (["/", "ablation", "Enter"], 3),
    (["Escape"], 0),
    (["g", "j", "7"], 4),
    (["4"], 0),
    (["Enter"], 4),
    (["s"], 2),
    (["Space", *"jjjj", "Space", *"jjjj", "Space", "c"], 3),
    (["3", "/", "finetune", "Enter"], 4),
    (["6"], 4),
]


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the README's animation.")
    parser.add_argument("binary", type=Path)
    parser.add_argument("output")
    args = parser.parse_args()
    frames, milliseconds = [], []
    with tempfile.TemporaryDirectory() as home:

        def tmux(*words: str) -> str:
            command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{home}/socket", *words]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout

        demo = ["env", f"HOME={home}", "LANG=C.UTF-8", str(args.binary.resolve()), "--demo"]
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), *demo)
        try:
            time.sleep(LEAD_IN_SECONDS)
            for keys, seconds in SCENES:
                for key in keys:
                    tmux("send-keys", key)
                time.sleep(1)
                if seconds:
                    frame = render(tmux("capture-pane", "-ep"), DARK.split())
                    frames.append(frame.quantize(128, Image.Quantize.FASTOCTREE))
                    milliseconds.append(seconds * 1000)
        finally:
            tmux("kill-server")
    first, *rest = frames
    first.save(args.output, save_all=True, append_images=rest, duration=milliseconds, loop=0)


if __name__ == "__main__":
    main()
