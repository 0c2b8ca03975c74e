"""Runs in a final image. Prints what it holds of each upstream in its argument, a JSON list."""

import importlib
import json
import pkgutil
import platform
import subprocess
import sys
from importlib.metadata import distribution


def commit(upstream):
    if upstream["mode"] == "pip-vcs":
        return json.loads(distribution(upstream["name"]).read_text("direct_url.json"))["vcs_info"]["commit_id"]
    # The newest commit that the checkout shares with its upstream.
    git = ["git", "-C", f"/opt/{upstream['name']}", "merge-base", "HEAD", "origin/HEAD"]
    return subprocess.check_output(git, text=True).strip()


def describe(upstream):
    package = importlib.import_module(upstream["module"])
    patches = sorted(name for _, name, _ in pkgutil.iter_modules(package.__path__) if name.startswith("patch_"))
    return {"commit": commit(upstream), "revision": package.REVISION, "patches": patches}


sources = {upstream["name"]: describe(upstream) for upstream in json.loads(sys.argv[1])}
print(json.dumps({"machine": platform.machine(), "sources": sources}))
