#!/usr/bin/env bash
# usage: slurm.sh COMMAND [ARG...]
# Runs COMMAND with what test/support/slurm.ts needs to start a cluster: Slurm, munge and sshd, unpacked in RIG_SLURM,
# and apptainer, in RIG_APPTAINER. They are downloaded once, into IMGBUILD_RIG_CACHE. This script starts none of them.
set -euo pipefail
source "$(dirname "$0")/common.sh"
source "$RIG/conda.sh"

(($# > 0)) || die "usage: slurm.sh COMMAND [ARG...]"
has_apt || die "the test cluster is made from Debian's or Ubuntu's packages, and this machine has neither"

fetch slurm
apptainer=$(conda_environment apptainer apptainer=1.4.5)

RIG_SLURM=$CACHE/slurm RIG_APPTAINER=$apptainer exec "$@"
