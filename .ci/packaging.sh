# The wheel and a git URL each install in a clean environment, and work away from the checkout.
# One is tried on the newest Python, and the other on the one that runs the tests.
set -euo pipefail
work=$1 checkout=$PWD

try_install() {
    local python=$1 source=$2 pins=$3 clean missing_extra
    clean=$(mktemp -d -p "$work")
    uv venv --quiet --python "$python" "$clean/venv"
    uv pip install --quiet --python "$clean/venv" --constraints "$checkout/.ci/$pins" "$source"
    cd "$clean"
    venv/bin/assay init evals
    venv/bin/assay run evals
    venv/bin/assay verify evals/assay-report
    missing_extra=$(venv/bin/assay serve 2>&1) || true
    grep -F "'.[web]'" <<<"$missing_extra"
}

uv build --quiet --wheel --out-dir "$work/dist"
micromamba create --quiet --yes --prefix "$work/newest" --channel conda-forge python=3.15 >/dev/null
try_install "$work/newest/bin/python" "$work"/dist/*.whl constraints-newest.txt
try_install "$work/venv/bin/python" "git+file://$checkout" constraints.txt
