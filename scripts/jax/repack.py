"""usage: repack.py OUT ENVIRONMENT...

Writes the Python packages of conda environments to OUT/wheels, and those that the recipes clone to OUT/sources.
The last environment decides the Python version. The others add only pure-Python packages that it lacks.
"""

import json
import re
import shutil
import sys
import zipfile
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from wheel.wheelfile import WheelFile

# These get no wheel, so an image can only have them from its checkout.
CLONED = ["flax", "equinox"]
PURE = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# conda-forge's TensorStore for Python 3.12 cannot be installed beside its jaxlib. Flax needs both only for checkpoints.
NEED_TENSORSTORE = ["tensorstore", "orbax-checkpoint"]


def installed(environment):
    site = next(Path(environment).glob("lib/python3.??/site-packages"))
    return {canonicalize_name(dist.name): dist for dist in distributions(path=[str(site)])}


def wheel_file(dist):
    return dist.read_text("WHEEL") or PURE


def tag_of(dist):
    return re.findall(r"^Tag: (\S+)", wheel_file(dist), re.MULTILINE)[-1].replace("py2-", "py3-")


def files_of(dist):
    """The package's own files, relative to site-packages. pip makes scripts, metadata and bytecode anew."""
    site = dist.locate_file("")
    if dist.read_text("RECORD"):
        files = map(Path, dist.files)
    else:
        folders = dist.read_text("top_level.txt").split()
        files = (file.relative_to(site) for folder in folders for file in (site / folder).rglob("*"))
    own = (file for file in files if file.parts[0] != ".." and not file.parts[0].endswith(".dist-info"))
    return sorted(file for file in own if file.suffix != ".pyc" and (site / file).is_file())


def write_wheel(name, dist, folder):
    stem = f"{name.replace('-', '_')}-{dist.version}"
    metadata = {
        "METADATA": dist.read_text("METADATA") or dist.read_text("PKG-INFO"),
        "WHEEL": wheel_file(dist),
        "entry_points.txt": dist.read_text("entry_points.txt"),
    }
    # The wheels only cross loopback, so compressing them would be time lost.
    with WheelFile(folder / f"{stem}-{tag_of(dist)}.whl", "w", compression=zipfile.ZIP_STORED) as wheel:
        for file in files_of(dist):
            wheel.write(str(dist.locate_file(file)), str(file))
        for file, text in metadata.items():
            if text:
                wheel.writestr(f"{stem}.dist-info/{file}", text)


def write_source(name, dist, folder, left_out):
    for file in files_of(dist):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(dist.locate_file(file), folder / file)
    needs = [line for line in dist.requires if "extra ==" not in line and Requirement(line).name not in left_out]
    (folder / "pyproject.toml").write_text(f"""\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "{name}"
version = "{dist.version}"
dependencies = {json.dumps(needs)}

[tool.setuptools.packages.find]
include = ["{name}*"]
""")


def main(out, *environments):
    *others, chosen = map(installed, environments)
    for other in others:
        chosen = {name: dist for name, dist in other.items() if tag_of(dist).endswith("-any")} | chosen
    left_out = [] if "tensorstore" in chosen else NEED_TENSORSTORE

    (out / "wheels").mkdir(parents=True)
    for name, dist in chosen.items():
        if name not in CLONED + left_out:
            write_wheel(name, dist, out / "wheels")
    for name in ["jax", *CLONED]:
        write_source(name, chosen[name], out / "sources" / name, left_out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
