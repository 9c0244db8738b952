# Qwen3.5-4B with the paper's action encoder. It has not run on a GPU, or on that model's real weights.

models:
  language: Qwen/Qwen3.5-4B
  # Make this claim first. It keeps the weights and the alignment, and all nodes must mount it.
  cacheClaim: dyad-models
  alignment:
    file: /var/lib/dyad/models/alignments/qwen3.5-4b.safetensors
    make: true
    options: [--action-encoder=language-model, --pooling=attention, --descriptions=mcp]
  # The first start also aligns.
  startupSeconds: 7200

scoring:
  gpu: true
  # Each prefix also holds the state of the linear-attention layers, however short it is.
  env: { DYAD_PREFIX_CACHE_MIB: "8192" }
  resources:
    requests: { memory: 24Gi }
    limits: { memory: 24Gi }

# A job loads the language model too, to encode the actions.
finetune:
  gpu: true
  resources:
    requests: { memory: 24Gi }
    limits: { memory: 24Gi }
