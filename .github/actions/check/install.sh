#!/usr/bin/env bash
# Installs the gitops-ctl that this action came with, so that one ref pins both.
set -euo pipefail

source_tree=$(cd "$GITHUB_ACTION_PATH/../../.." && pwd)
venv=$(mktemp -d "$RUNNER_TEMP/gitops-ctl.XXXXXX")
cd "$venv"
# setup-python's interpreter needs the shared library beside it. Outside GitHub's own tool cache, only this
# variable finds it, and `update-environment: false` leaves the variable unset.
export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
"$PYTHON" -I -m venv --without-pip .
"$PYTHON" -I -m pip --python "$venv" install --quiet --no-compile --disable-pip-version-check "${source_tree}[sandbox]"
# The later steps get the variable through this script, so the rest of the job is left as it was.
printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$LD_LIBRARY_PATH" "$venv/bin/python" >bin/run-python
chmod +x bin/run-python
echo "python=$venv/bin/run-python" >>"$GITHUB_OUTPUT"
