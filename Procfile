web: python -m gunicorn "webapp.app:create_app()" --bind "${AIHUB_HTTP_BIND:-127.0.0.1:8000}" --workers 1 --threads 16 --graceful-timeout 3 --no-control-socket --config python:webapp.server
media: python -m media
worker: python -m workers
jobs: python -m workers jobs
batches: python -m workers batches
models: python -m workers.models
batch-models: python -m workers.models batches --nice 15
