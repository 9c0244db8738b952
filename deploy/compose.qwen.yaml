# Qwen3.5-4B with the paper's action encoder. It has not run on a GPU, or on that model's real weights.
#   docker compose --file compose.yaml --file compose.cuda.yaml --file compose.qwen.yaml up --build
x-model: &model
  DYAD_MODEL: Qwen/Qwen3.5-4B
  DYAD_ALIGNMENT: /var/lib/dyad/models/alignments/qwen3.5-4b.safetensors

services:
  # No alignment ships for this model. This makes one, and ends at once if it is there.
  align:
    image: dyad-cuda
    pull_policy: never
    entrypoint: [align.sh]
    command:
      - /usr/share/dyad/tasks
      - --action-encoder=language-model
      - --pooling=attention
      - --descriptions=mcp
    environment:
      <<: *model
      DYAD_DEVICE: cuda
      DYAD_SENTENCE_MODEL:
      HF_ENDPOINT:
      HF_TOKEN:
    healthcheck: { disable: true }
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes: ["models:/var/lib/dyad/models"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  scoring:
    environment:
      <<: *model
      # Each prefix also holds the state of the linear-attention layers, however short it is.
      DYAD_PREFIX_CACHE_MIB: ${DYAD_PREFIX_CACHE_MIB:-8192}
    depends_on:
      align: { condition: service_completed_successfully }
