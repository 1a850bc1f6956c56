# Node, which runs the JavaScript in promptfoo configs.
if ! command -v node >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq nodejs >/dev/null
fi
