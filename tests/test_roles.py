"""The roles that descriptors play, and the pool that relies on them to run networks on a device."""

import os
import pickle
import subprocess
import sys
from contextlib import closing

import pytest
from helpers import scene
from PIL import Image
from serving import eventually

from lookalike.descriptors import REGISTRY, neural
from lookalike.indexing.batch import Task, describe_batch
from lookalike.indexing.device_pool import DevicePool, device_slots
from lookalike.indexing.pool import pickle_descriptors
from lookalike.networks.runtime import network

ROLES = {
    "cedd": set(),
    "onnx": {"network"},
    "dino": {"network", "device_encoder"},
    "dino-objects": {"network", "device_encoder", "region_encoder"},
    "siglip-image": {"network", "device_encoder", "text_encoder"},
    "hub": {"network", "device_encoder", "text_encoder"},
}


def roles_of(descriptor):
    return {role for role in set().union(*ROLES.values()) if getattr(descriptor, role)}


@pytest.mark.parametrize("name", ROLES)
def test_a_descriptor_keeps_its_roles_in_a_worker(name):
    assert roles_of(REGISTRY[name]) == ROLES[name]
    (copy,) = pickle.loads(pickle_descriptors([REGISTRY[name]]))
    assert (copy.key, roles_of(copy)) == (REGISTRY[name].key, ROLES[name])


def test_a_role_follows_the_parameters():
    dino = REGISTRY["dino"]
    assert dino.device_encoder.device_input().resize_crop.size == (210, 210)
    assert dino.using(side=112).device_encoder.device_input().resize_crop.size == (112, 112)


def test_without_a_device_only_torchs_models_leave_the_workers():
    descriptors = [REGISTRY[name] for name in ("cedd", "onnx", "dino", "hub")]
    assert device_slots(descriptors, None) == [3]
    assert device_slots(descriptors, "cuda") == [2, 3]


def test_the_device_pool_gives_the_workers_vectors(tmp_path, tiny_models, monkeypatch):
    batches, spooled = [], []

    def encode_without_torch(tower, pictures):
        batches.append((len(pictures), pictures.device, pictures.rows))
        spooled.extend(each.path for each in pictures)
        return network(tower).encode([each.pixels() for each in pictures])[:, : pictures.rows]

    monkeypatch.setattr(neural, "encode_on_device", encode_without_torch)
    descriptors = [REGISTRY[name] for name in ("layout", "dino", "dino-patches", "siglip-image")]
    tasks = [Task(str(tmp_path / f"{seed}.png"), (0, 1, 2, 3)) for seed in range(3)]
    for seed, task in enumerate(tasks):
        Image.fromarray(scene(seed)).save(task.path)
    with closing(DevicePool(descriptors, 1, "cpu")) as pool:
        found = {each.path: each.frames for batch in pool.run(iter(tasks), len(tasks)) for each in batch}
        assert os.listdir(spool := os.path.dirname(spooled[0])) == []
    assert not os.path.exists(spool)
    assert batches == [(3, "cpu", 2), (3, "cpu", 1)]  # DINOv2's two descriptors share a pass.
    for task in tasks:
        (expected,) = describe_batch(descriptors, [task], lambda: None)
        assert found[task.path] == expected.frames
        assert [len(vectors) for vectors in expected.frames.values()] == [4]


def test_a_killed_run_leaves_no_picture_in_the_spool():
    program = """
import os, numpy
from lookalike.networks import spool, torch_process
folder = torch_process.call(".spool", "new_spool")
print(os.path.getsize(spool.Spooled.write(folder, numpy.zeros((2, 2, 3), "u1")).path), folder, flush=True)
os._exit(9)
"""
    size, folder = subprocess.run(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True
    ).stdout.split()
    assert size == "12"
    eventually(lambda: not os.path.exists(folder), seconds=30)
