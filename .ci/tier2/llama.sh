# A real llama.cpp server and a 135M model. The script that converts the model is part of the shared test material.
if [ -f ../shared/local-model/to_gguf.py ] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$work/llama" --channel conda-forge 'llama.cpp=*=cpu*' >/dev/null
    uvx --quiet --from huggingface_hub hf download HuggingFaceTB/SmolLM2-135M-Instruct --quiet --local-dir "$work/smol"
    uv run --quiet --no-project --with gguf,safetensors,ml_dtypes \
        python ../shared/local-model/to_gguf.py "$work/smol" "$work/smol.gguf"
    export LLAMA_SERVER="$work/llama/bin/llama-server" LLAMA_MODEL="$work/smol.gguf"
fi
