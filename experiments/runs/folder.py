"""The run folder."""

import contextlib
import importlib.metadata
import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import filelock
import tomli_w

from swarm.agents.files import file_name, load_policy, policy_files, save_policy
from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError
from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import Settings
from swarm.experiments.config.toml import read_toml
from swarm.experiments.runs.code import code_hashes, edited_files
from swarm.experiments.runs.migrations import migrated_checkpoint
from swarm.io import shell
from swarm.io.classes import short_name
from swarm.io.formats import check_format, expecting
from swarm.io.storage import DRAFT, load_tree, save_tree, write_whole
from swarm.learners.common.transfer import CriticState

LOCK, CHECKPOINT = ".lock", "checkpoint.safetensors"
RESULT, ERROR = "result.json", "error.txt"  # a run of a comparison ends with one of these
BORROWED_CRITIC = "borrowed/critics/init.safetensors"
SECONDS_FOR_LOCK = 0.5  # `is_locked` holds it for a moment
_RECORDED_VERSIONS = ("swarm-workbench", "torch", "numba", "numpy")


@dataclass(frozen=True)
class Run:
    """Every file is replaced whole, so a run can be read while it trains."""

    path: Path
    _held: list[os.stat_result] = field(default_factory=list, compare=False)  # the lock's file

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
        code = {"code": hashes} if (hashes := code_hashes(settings)) else {}
        text = tomli_w.dumps(settings.table() | code | {"versions": versions})
        write_whole(self.path / "config.toml", text.encode())

    def edited_files(self) -> list[str]:
        """The user's files that are no longer as they were when the run was trained."""
        file = self.path / "config.toml"
        stored, settings = read_toml(file).get("code", {}), self.settings
        with expecting(file, "a run's config"):
            return edited_files(stored, settings)

    def metrics(self, team: str | None = None) -> list[dict[str, Any]]:
        """The learning curve of `team`, or else of the run's own."""
        file, team = self.path / "metrics.jsonl", team or self.settings.team
        try:
            rows = map(json.loads, file.read_bytes().splitlines()) if file.exists() else ()
            return [row for row in rows if row["team"] == team]
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{file} is damaged; `swarm resume` writes it again") from None
        except OSError as error:
            raise UsageError(f"cannot read {file}: {error.strerror}") from None

    def policies(self) -> dict[str, NeuralPolicy]:
        """By team, the newest policy of those that learn."""
        return self._policies_in("policies")

    def publish(self, policies: Sequence[NeuralPolicy], rows: Sequence[Mapping[str, Any]]) -> None:
        self._check_in_place()
        for policy in policies:
            save_policy(policy, self.path / "policies")
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        write_whole(self.path / "metrics.jsonl", lines.encode())

    def borrowed(self) -> dict[str, NeuralPolicy]:
        """By team, copies of what came from other runs: the starting policy, frozen opponents."""
        return self._policies_in("borrowed")

    def borrowed_critic(self) -> CriticState | None:
        return _load_critic(self.path / BORROWED_CRITIC)

    def borrow(
        self, policies: Mapping[str, NeuralPolicy], critic: CriticState | None = None
    ) -> None:
        shutil.rmtree(self.path / "borrowed", ignore_errors=True)  # of a start that was killed
        for policy in policies.values():
            save_policy(policy, self.path / "borrowed")
        if critic:
            save_tree(self.path / BORROWED_CRITIC, "critic", critic.tree())

    def critic(self, team: str) -> CriticState | None:
        """The critic or mixer that goes with a team's policy, if the run has stored one."""
        return _load_critic(self.path / "critics" / file_name(team))

    def publish_critics(self, critics: Mapping[str, CriticState]) -> None:
        self._check_in_place()
        for team, critic in critics.items():
            save_tree(self.path / "critics" / file_name(team), "critic", critic.tree())

    def restore(self, load: Callable[[dict[str, Any]], None]) -> None:
        """Give the checkpoint to `load`, unless the run has not begun."""
        file = self.path / CHECKPOINT
        if file.exists():
            learners = self.settings.learner, *self.settings.opponents.values()
            if any("network_class" in learner.modules for learner in learners):
                self.policies()  # refuses a class that is no longer the network that was trained
            migrate = partial(migrated_checkpoint, settings=self.settings, published=self.policies)
            state = load_tree(file, "checkpoint", migrate)
            with expecting(file, "of the run in config.toml"):
                load(state)
        elif policy_files(self.path / "policies"):  # starting again would overwrite them
            raise UsageError(
                f"there is no file {file}, so the run cannot go on; "
                f"to train on from its policy, use --init {shell.quote(self.path)}"
            )

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        self._check_in_place()
        save_tree(self.path / CHECKPOINT, "checkpoint", state)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system frees the lock of a process that dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = filelock.FileLock(self.path / LOCK).acquire(SECONDS_FOR_LOCK)
        except filelock.Timeout:
            raise UsageError(f"another process is training in {self.path}") from None
        except OSError as error:
            raise UsageError(f"cannot write in {self.path}: {error.strerror}") from None
        with held:
            self._held.append((self.path / LOCK).stat())
            try:
                yield
            finally:
                self._held.clear()

    def _check_in_place(self) -> None:
        """Writing would otherwise make a second, partial run where the folder used to be."""
        lock = self.path / LOCK
        if self._held and not (lock.exists() and os.path.samestat(lock.stat(), self._held[0])):
            raise UsageError(
                f"{self.path} was moved or removed during training, which has stopped; "
                "`swarm resume` goes on from the last checkpoint in its new place"
            )

    def _policies_in(self, folder: str) -> dict[str, NeuralPolicy]:
        return {team: load_policy(file) for team, file in policy_files(self.path / folder).items()}


def _load_critic(file: Path) -> CriticState | None:
    if not file.exists():
        return None
    tree = load_tree(file, "critic")
    with expecting(file, "a Swarm critic"):
        return CriticState.from_tree(tree)


def is_run(path: str | Path) -> bool:
    return (Path(path).expanduser() / "config.toml").is_file()


def is_locked(folder: Path) -> bool:
    """Whether a living process is at work there."""
    if not (folder / LOCK).exists():
        return False
    try:
        with filelock.FileLock(folder / LOCK).acquire(blocking=False):
            return False
    except OSError as error:
        return isinstance(error, filelock.Timeout)


def contents(folder: Path) -> list[str]:
    """The names in a folder, without the lock and the drafts that a killed process leaves."""
    names = (entry.name for entry in folder.glob("*"))
    return [n for n in names if n != LOCK and not (n.startswith(".") and n.endswith(DRAFT))]


def check_unused(path: Path) -> None:
    """Refuse a place where a new run would overwrite, or mix with, what is there."""
    if is_run(path):
        raise UsageError(f"{path} holds a run already: resume it, or choose another --out")
    # A start that was killed leaves its lock, and may have borrowed policies before its config.
    left_over = {"borrowed"} if (path / LOCK).exists() else set()
    if path.is_file() or set(contents(path)) - left_over:
        raise UsageError(f"{path} is not an empty folder; choose another --out")


def new_folder(*words: object) -> Path:
    """A new folder under runs/, named by `words` and, if that is taken, a number."""
    bare = (short_name(str(word)) for word in words)
    stems = (Path(word).stem if word.lower().endswith(".py") else word for word in bare)
    name = "-".join(re.sub(r"[^\w.-]+", "_", word) for word in stems)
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
