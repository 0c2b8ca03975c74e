"""Runs in a final image. Prints what it holds of each upstream in its argument, a JSON list."""

import importlib.util
import json
import os
import pkgutil
import platform
import subprocess
import sys
from importlib.metadata import distribution


def commit(upstream):
    if upstream["mode"] == "pip-vcs":
        return json.loads(distribution(upstream["name"]).read_text("direct_url.json"))["vcs_info"]["commit_id"]
    folder = f"/opt/{upstream['as']}"
    if not os.path.exists(folder):
        return None
    # The newest commit that the checkout shares with its upstream.
    git = ["git", "-C", folder, "merge-base", "HEAD", "origin/HEAD"]
    return subprocess.check_output(git, text=True).strip()


def describe(upstream):
    if not importlib.util.find_spec(upstream["module"]):
        return None
    package = importlib.import_module(upstream["module"])
    patches = sorted(name for _, name, _ in pkgutil.iter_modules(package.__path__) if name.startswith("patch_"))
    return {"commit": commit(upstream), "revision": package.REVISION, "patches": patches}


sources = {upstream["name"]: describe(upstream) for upstream in json.loads(sys.argv[1])}
print(json.dumps({"machine": platform.machine(), "sources": sources}))
