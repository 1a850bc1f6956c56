# A real LiteLLM proxy. It has an environment of its own, since it pins many of the libraries that the tests use.
uv venv --quiet "$work/litellm"
uv pip install --quiet --compile-bytecode --python "$work/litellm" 'litellm[proxy]==1.108.22'
export LITELLM_PROXY="$work/litellm/bin/litellm"
