# A registry on loopback, for trials and tests. `make registry` starts it; compose.py chooses the image.
name: gpu-images-registry
services:
  registry:
    image: ${GPU_IMAGES_REGISTRY_IMAGE:-registry:2}
    # An engine without a bridge cannot publish a port.
    network_mode: host
    environment:
      REGISTRY_HTTP_ADDR: 127.0.0.1:${GPU_IMAGES_REGISTRY_PORT:-5000}
      REGISTRY_STORAGE_DELETE_ENABLED: "true"
      # By this, compose.py tells the server from any other on its port.
      REGISTRY_HTTP_HEADERS: '{X-Compose-Project: ["${COMPOSE_PROJECT_NAME}"]}'
      REGISTRY_LOG_LEVEL: warn
    volumes:
      - data:/var/lib/registry
    stop_grace_period: 2s
volumes:
  data:
