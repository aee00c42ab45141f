"""The run folder."""

import contextlib
import importlib.metadata
import itertools
import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import filelock
import tomli_w

from swarm.agents.files import load_policy, policy_files, save_policy
from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError
from swarm.experiments.config.layers import merge, read_toml
from swarm.experiments.config.settings import Settings
from swarm.experiments.runs.migrations import migrated_checkpoint
from swarm.io.formats import check_format, expecting
from swarm.io.storage import load_tree, save_tree, write_whole

LOCK, CHECKPOINT = ".lock", "checkpoint.safetensors"
_RECORDED_VERSIONS = ("swarm-workbench", "torch", "numba", "numpy")


@dataclass(frozen=True)
class Run:
    """Every file is replaced whole, so a run can be read while it trains."""

    path: Path

    @classmethod
    def open(cls, path: str | Path) -> Self:
        run = cls(Path(path).expanduser())
        if not run.path.exists():
            raise UsageError(f"there is no run folder {run.path}")
        if not is_run(run.path):
            raise UsageError(f"{run.path} is not a run folder: it has no config.toml")
        return run

    @property
    def settings(self) -> Settings:
        file = self.path / "config.toml"
        table = read_toml(file)
        check_format(table.get("format"), file)
        with expecting(file, "a run's config"):
            # Cut between two lines it is still TOML, and defaults would stand in for the rest.
            if "versions" not in table:
                raise ValueError("it does not end with [versions]")
            return Settings.parse(merge(table))

    def write_settings(self, settings: Settings) -> None:
        versions = {name: importlib.metadata.version(name) for name in _RECORDED_VERSIONS}
        text = tomli_w.dumps(settings.table() | {"versions": versions})
        write_whole(self.path / "config.toml", text.encode())

    def metrics(self, team: str | None = None) -> list[dict[str, Any]]:
        """The learning curve of `team`, or else of the run's own."""
        file, team = self.path / "metrics.jsonl", team or self.settings.team
        try:
            rows = map(json.loads, file.read_bytes().splitlines()) if file.exists() else ()
            return [row for row in rows if row["team"] == team]
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{file} is damaged; `swarm resume` writes it again") from None

    def policies(self) -> dict[str, NeuralPolicy]:
        """By team, the newest policy of those that learn."""
        return self._policies_in("policies")

    def publish(self, policies: Sequence[NeuralPolicy], rows: Sequence[Mapping[str, Any]]) -> None:
        for policy in policies:
            save_policy(policy, self.path / "policies")
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        write_whole(self.path / "metrics.jsonl", lines.encode())

    def borrowed(self) -> dict[str, NeuralPolicy]:
        """By team, copies of what came from other runs: the starting policy, frozen opponents."""
        return self._policies_in("borrowed")

    def borrow(self, policies: Mapping[str, NeuralPolicy]) -> None:
        for policy in policies.values():
            save_policy(policy, self.path / "borrowed")

    def restore(self, load: Callable[[dict[str, Any]], None]) -> None:
        """Give the checkpoint to `load`, unless the run has not begun."""
        file = self.path / CHECKPOINT
        if file.exists():
            state = load_tree(
                file, "checkpoint", partial(migrated_checkpoint, settings=self.settings)
            )
            with expecting(file, "of the run in config.toml"):
                load(state)
        elif policy_files(self.path / "policies"):  # starting again would overwrite them
            raise UsageError(
                f"there is no file {file}, so the run cannot go on; "
                f"to train on from its policy, use --init {shlex.quote(str(self.path))}"
            )

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        save_tree(self.path / CHECKPOINT, "checkpoint", state)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system frees the lock of a process that dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = filelock.FileLock(self.path / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(f"another process is training in {self.path}") from None
        except OSError as error:
            raise UsageError(f"cannot write in {self.path}: {error.strerror}") from None
        with held:
            yield

    def _policies_in(self, folder: str) -> dict[str, NeuralPolicy]:
        return {team: load_policy(file) for team, file in policy_files(self.path / folder).items()}


def is_run(path: str | Path) -> bool:
    return (Path(path).expanduser() / "config.toml").is_file()


def check_unused(path: Path) -> None:
    """Refuse a place where a new run would overwrite, or mix with, what is there."""
    if is_run(path):
        raise UsageError(f"{path} holds a run already: resume it, or choose another --out")
    if path.is_file() or any(entry.name != LOCK for entry in path.glob("*")):
        raise UsageError(f"{path} is not an empty folder; choose another --out")


def new_folder(*words: object) -> Path:
    """A new folder under runs/, named by `words` and, if that is taken, a number."""
    name = "-".join(re.sub(r"[^\w.-]+", "_", str(word).split(":")[-1]) for word in words)
    for number in itertools.count(1):
        path = Path("runs", name if number == 1 else f"{name}.{number}")
        try:
            path.parent.mkdir(exist_ok=True)
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
        except OSError as error:
            raise UsageError(f"cannot create {path}: {error.strerror}; choose an --out") from None
    return path
