# Puts scoring and finetune on a GPU: docker compose --file compose.yaml --file compose.cuda.yaml up
x-cuda: &cuda
  image: dyad-cuda
  environment: { DYAD_DEVICE: cuda }
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

services:
  scoring:
    <<: *cuda
    build: { target: cuda }
  finetune: *cuda
