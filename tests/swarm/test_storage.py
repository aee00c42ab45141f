import errno
import os

import pytest
import safetensors.torch
import torch

from swarm.core.errors import UsageError
from swarm.io import formats
from swarm.io.storage import load_tree, save_tree


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "é x.safetensors"
    save_tree(path, "checkpoint", {"weights": torch.arange(100.0)})
    return path


def test_a_tree_comes_back_whole(file):
    shared = torch.arange(6).view(2, 3)
    tree = {"a/b": shared, "a": {"b": shared.T}, "c": [1, 0.1, None, "é", torch.empty(2, 0)]}
    save_tree(file, "checkpoint", tree)
    back = load_tree(file, "checkpoint")
    assert torch.equal(back["a/b"], shared)
    assert torch.equal(back["a"]["b"], shared.T)
    assert back["c"][:4] == [1, 0.1, None, "é"]
    assert back["c"][4].shape == (2, 0)


def test_a_full_disk_leaves_the_old_file(file, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        save_tree(file, "checkpoint", {"weights": torch.zeros(100)})
    assert load_tree(file, "checkpoint")["weights"][-1] == 99
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-10]),
        lambda path: path.write_bytes(b""),
        lambda path: torch.save({"weights": 1}, path),
        lambda path: safetensors.torch.save_file({"weights": torch.ones(1)}, path),
        lambda path: save_tree(path, "policy", {}),
        lambda path: path.unlink(),
    ],
    ids=["truncated", "empty", "pickle", "foreign", "other kind", "missing"],
)
def test_a_bad_file_is_named(file, spoil):
    spoil(file)
    with pytest.raises(UsageError, match=file.name):
        load_tree(file, "checkpoint")


def test_a_newer_format_is_refused(file, monkeypatch):
    monkeypatch.setattr(formats, "FORMAT", 0)
    with pytest.raises(UsageError, match=rf"{file.name} has format 2.*upgrade"):
        load_tree(file, "checkpoint")


def test_a_change_to_any_byte_of_the_contents_is_noticed(file):
    save_tree(file, "checkpoint", {"weights": torch.arange(1.0, 5), "steps": 1234})
    whole = file.read_bytes()
    for index in (*range(len(whole) - 16, len(whole)), whole.index(b"1234")):
        file.write_bytes(whole[:index] + bytes([whole[index] ^ 2]) + whole[index + 1 :])
        with pytest.raises(UsageError, match="checksum"):
            load_tree(file, "checkpoint")
