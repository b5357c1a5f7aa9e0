"""Write the golden files of format version 1. All data is synthetic.

This script uses the API of commit 6850707, and runs only in an installation of that commit:

    python write_format_1.py OUTPUT_DIRECTORY
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import httpx

from plyscope import ct, tape
from plyscope.ct import models as ct_models
from plyscope.ct import sample as ct_sample
from plyscope.tape import models as tape_models
from plyscope.tape import sample as tape_sample
from plyscope.tape.config import PredictConfig, TrainConfig


def hash_weight_shapes(network):
    shapes = {name: list(tensor.shape) for name, tensor in network.state_dict().items()}
    return hashlib.sha256(json.dumps(shapes, sort_keys=True).encode()).hexdigest()[:16]


def write_ct_files(dataset):
    ct_sample.write_sample(dataset)
    ct.train(dataset, "models/ct", ct.TrainConfig(steps=600, width=0.5))
    ct_sample.write_scan(Path("scan.tif"), ct_sample.coupon(0.06, 0.15, 5, (4, 128, 144), air=12)[0])
    config = ct.SegmentConfig(max_fraction={"void": 1}, max_void="2mm", part="golden")
    ct.segment("scan.tif", ct.load_model("models/ct", exact=True), "ct_result", config)
    ct.measure("ct_result/labels.tif", "ct_measure_result")
    return {
        f"{name} batch_norm={batch_norm}": hash_weight_shapes(
            ct_models.build_network(name, 3, 0.25, batch_norm)
        )
        for name in ct_models.ARCHITECTURES
        for batch_norm in (False, True)
    }


def write_tape_files(dataset):
    tape_sample.write_sample(dataset)
    for unused_class in sorted(dataset.glob("tape-*"))[3:]:
        shutil.rmtree(unused_class)
    tape.train(dataset, "models/tape", TrainConfig(steps=600))
    rows = (dataset / "tape-02/specimen-1.csv").read_text().splitlines()
    Path("profiles.csv").write_text("".join(",".join(row.split(",")[:3]) + "\n" for row in rows))
    profiles = tape.read_profiles("profiles.csv")
    config = PredictConfig(expected_class="tape-02", max_travel="30um")
    tape.write_prediction(
        "tape_result", tape.predict(tape.load_model("models/tape"), profiles, config), profiles
    )
    digests = {}
    for name in tape_models.ARCHITECTURES:
        for size in ("small", "paper"):
            bundle = dataset.parent / f"{name}-{size}"
            tape.train(dataset, bundle, TrainConfig(arch=name, size=size, steps=1, max_windows=10))
            model = tape.load_model(bundle)
            digests[f"{name} {model.manifest.shape.model_dump_json()}"] = hash_weight_shapes(model.network)
    return digests


def write_jobs_directory():
    """Leave a finished tape job, a finished and a cancelled CT job, and one that the shutdown interrupts."""
    command = [sys.executable, "-m", "plyscope", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        url = next(event["url"] for event in map(json.loads, server.stderr) if event["event"] == "listening")
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:

            def submit_job(kind, filename, **fields):
                files = {"file": (filename, Path(filename).read_bytes())}
                response = client.post(f"/v1/{kind}/jobs", files=files, data=fields).raise_for_status()
                return f"/v1/{kind}/jobs/{response.json()['id']}"

            submit_job("tape", "profiles.csv", part="tape-done", expected_class="tape-02")
            job = submit_job("ct", "scan.tif", part="ct-done", batch="B1")
            client.post(submit_job("ct", "scan.tif", part="ct-cancelled") + "/cancel").raise_for_status()
            while not client.get(job).json()["finished"]:
                time.sleep(0.5)
            submit_job("ct", "scan.tif", part="ct-queued")
        server.terminate()
    for name in ("jobs.lock", "worker-stderr.txt"):
        Path("jobs", name).unlink(missing_ok=True)


def main(output_directory):
    output_directory.mkdir()
    with tempfile.TemporaryDirectory() as temporary_directory, chdir(output_directory):
        digests = {
            "ct": write_ct_files(Path(temporary_directory, "ct")),
            "tape": write_tape_files(Path(temporary_directory, "tape")),
        }
        Path("weight_shapes.json").write_text(json.dumps(digests, indent=1) + "\n")
        write_jobs_directory()
        for report in Path().glob("*_result/report.html"):
            report.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
