"""Installed as `sitecustomize` in Ray's workers: logs what they commit, and kills one of them."""

import json
import os
import signal
import sys
import time
from pathlib import Path

ENE = 268  # the width of the base model's answer


def watch(folder):
    import ray

    from wikityper.store import feature_set

    add, feature_set.SECONDS_PER_SHARD = feature_set.ShardWriter.add, 0

    def watched(self, keys, features):
        add(self, keys, features)
        aspect = (
            "lexical" if features.terms else "base" if features.values.shape[1] == ENE else "text"
        )
        gpus = ray.get_runtime_context().get_assigned_resources().get("GPU", 0)
        with (folder / "log").open("a") as log:
            print(json.dumps([aspect, os.getpid(), gpus, len(keys)]), file=log)
        if aspect == "text":
            (folder / f"worker-{os.getpid()}").touch()
            for _ in range(3000):  # on so small a job, one worker could take both lanes in turn
                if len(list(folder.glob("worker-*"))) > 1:
                    break
                time.sleep(0.1)
            try:
                (folder / "kill").unlink()
            except FileNotFoundError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    feature_set.ShardWriter.add = watched


if any(argument.endswith("default_worker.py") for argument in sys.orig_argv[:2]):
    watch(Path(os.environ["WITNESS"]))
