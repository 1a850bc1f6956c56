# The wheel and a git URL each install in a clean environment, and work away from the checkout.
set -euo pipefail
work=$1 checkout=$PWD

uv build --quiet --wheel --out-dir "$work/dist"
for source in "$work"/dist/*.whl "git+file://$checkout"; do
    clean=$(mktemp -d -p "$work")
    uv venv --quiet --python "$work/venv/bin/python" "$clean/venv"
    uv pip install --quiet --python "$clean/venv" --constraints .ci/constraints.txt "$source"
    megabytes=$(du --summarize --block-size=1M "$clean/venv" | cut -f1)
    echo "Base install, before Python adds its bytecode: $megabytes MB"
    [ "$megabytes" -lt 250 ]
    (
        cd "$clean"
        venv/bin/assay init evals
        venv/bin/assay run evals
        venv/bin/assay verify evals/assay-report
        missing_extra=$(venv/bin/assay serve 2>&1) || true
        grep -F "'.[web]'" <<<"$missing_extra"
    )
done
