"""usage: system.py cpu|cuda ENVIRONMENT ROOT

Fills ROOT with what a base image needs from a conda environment: the shared libraries that its wheels are linked to,
and for CUDA also Python and NVIDIA's software, in the places where the CUDA image has them.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

kind, environment, root = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3])
python = next(environment.glob("lib/python3.??"))

TOOLKIT = r"cuda-.*|lib(cublas|cufft|cusolver|cusparse|nvjitlink)(-dev)?"
# JAX loads none of these, and they are large.
UNUSED = r"libnvrtc(-builtins)?\.alt|libcusolverMg"
LIB, INCLUDE = "usr/lib/x86_64-linux-gnu", "usr/include"
# For each Debian package of the CUDA image: the conda packages with its files, and where their folders go.
PACKAGES = {
    "libcudnn9-dev-cuda-12": ("libcudnn(-dev)?", {"lib": LIB, "include": f"{INCLUDE}/x86_64-linux-gnu"}),
    "libnccl-dev": ("nccl", {"lib": LIB, "include": INCLUDE}),
}


def place(source, target):
    (root / target).parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, root / target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, root / target, follow_symlinks=False)


def write(target, lines):
    (root / target).parent.mkdir(parents=True, exist_ok=True)
    (root / target).write_text("".join(f"{line}\n" for line in lines))


def place_packages(pattern, folders):
    """Gives the files that it placed."""
    records = (json.loads(file.read_text()) for file in sorted(environment.glob("conda-meta/*.json")))
    files = {file for record in records if re.fullmatch(pattern, record["name"]) for file in record["files"]}
    placed = []
    for file in sorted(files):
        folder, _, rest = file.partition("/")
        if folder in folders and not re.search(UNUSED, file):
            placed.append(f"{folders[folder]}/{rest}")
            place(environment / file, placed[-1])
    return placed


def add_libraries(binaries):
    listing = subprocess.run(["ldd", *binaries], stdout=subprocess.PIPE, text=True).stdout
    found = {name: Path(file).resolve() for name, file in re.findall(r"^\t(\S+) => (/.+) \(0x", listing, re.MULTILINE)}
    own = {name: file for name, file in found.items() if file.parent == environment / "lib"}
    for file in set(own.values()):
        place(file, f"usr/local/lib/{file.name}")
    # ldconfig knows OpenBLAS only by its own name, and not as libblas.so.3. The loader also looks in /usr/lib.
    (root / "usr/lib").mkdir(exist_ok=True)
    for name, file in own.items():
        if not file.name.startswith(name):
            (root / "usr/lib" / name).symlink_to(f"../local/lib/{file.name}")


def add_python():
    place(environment / "bin" / python.name, f"usr/local/bin/{python.name}")
    (root / "usr/local/bin/python3").symlink_to(python.name)
    shutil.copytree(python, root / "usr/local/lib" / python.name, ignore=shutil.ignore_patterns("site-packages"))


def add_cuda():
    place_packages(TOOLKIT, {folder: f"usr/local/cuda/{folder}" for folder in ["bin", "nvvm", "targets"]})
    (root / "usr/local/cuda/include").symlink_to("targets/x86_64-linux/include")
    (root / "usr/local/cuda/lib64").symlink_to("targets/x86_64-linux/lib")
    write("etc/ld.so.conf.d/cuda.conf", ["/usr/local/cuda/lib64"])

    # The recipes ask dpkg where these libraries are.
    status = []
    for name, (pattern, folders) in PACKAGES.items():
        write(f"var/lib/dpkg/info/{name}.list", (f"/{file}" for file in place_packages(pattern, folders)))
        status += [f"Package: {name}", "Status: install ok installed", "Version: 0", "Architecture: all"]
        status += ["Maintainer: nobody", "Description: repacked from conda-forge", ""]
    write("var/lib/dpkg/status.nvidia", status)


binaries = (python if kind == "cuda" else python / "site-packages").rglob("*.so")
# These libraries come before Debian's, and bash must keep its own for the terminal.
add_libraries([file for file in binaries if not re.match("_curses|_tkinter|readline", file.name)])
if kind == "cuda":
    add_python()
    add_cuda()
