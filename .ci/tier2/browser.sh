# Chromium, with a font for Chinese.
if ! command -v chromium >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq chromium fonts-noto-cjk >/dev/null
fi
