#!/bin/bash
# Succeeds if this container's service is ready. The images have no HTTP client.
set -e
exec 3<>"/dev/tcp/${DYAD_METRICS_LISTEN%:*}/${DYAD_METRICS_LISTEN##*:}"
printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
read -r _ status _ <&3
[ "$status" = 200 ]
