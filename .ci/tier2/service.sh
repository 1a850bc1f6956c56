# PostgreSQL, which the tests start for themselves, and the linters for the CI templates.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! command -v shellcheck >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq postgresql shellcheck >/dev/null
fi
if ! command -v actionlint >/dev/null; then
    micromamba create --quiet --yes --prefix "$work/actionlint" --channel conda-forge actionlint
    export PATH="$PATH:$work/actionlint/bin"
fi
# A browser test puts the app behind a real proxy.
if ! command -v nginx >/dev/null || ! command -v openssl >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq nginx-light openssl >/dev/null
fi
