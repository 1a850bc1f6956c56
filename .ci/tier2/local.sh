# The `local` extra. PyTorch goes through pip, whose settings can choose a CPU build.
pip install --quiet torch==2.13.0
uv pip install --quiet --python "$work/venv" --editable '.[local]'
