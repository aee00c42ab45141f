import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FLOORS = ("agents", "experiments", "learners", "scenarios", "viz")


def test_the_wheel_holds_every_file_even_from_a_clone_without_links(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "swarm", clone / "swarm", ignore=lambda *_: ("__pycache__", *FLOORS))
    for floor in FLOORS:
        shutil.copytree(ROOT / floor, clone / floor, ignore=shutil.ignore_patterns("__pycache__"))
    tree = {path.relative_to(clone).as_posix() for path in clone.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", clone], check=True)
    names = zipfile.ZipFile(next(clone.glob("dist/*.whl"))).namelist()
    packed = {name for name in names if ".dist-info/" not in name}
    assert packed == {name if name.startswith("swarm/") else f"swarm/{name}" for name in tree}


@pytest.mark.parametrize("script", ["predator_prey", "aggregation", "foraging", "transport"])
def test_an_example_trains_and_films_a_team(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, "--seconds", "0.01", "--record", "team.gif"])
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"))
    assert "score" in capsys.readouterr().out
    assert Path("team.gif").read_bytes().startswith(b"GIF")
