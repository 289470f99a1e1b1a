# A scheduler, workers and S3 on one machine. Only the dashboard and S3 are published, on loopback.
#     docker compose -f infra/compose.yaml up --detach       # with --profile gpu for a GPU worker too
#     docker compose -f infra/compose.yaml run --rm client demo --scheduler tcp://scheduler:8786
#     docker compose -f infra/compose.yaml run --rm -v "$PWD:/job" client submit /job/JOB.toml --scheduler scheduler:8786
#     docker compose -f infra/compose.yaml run --rm client jobs
name: memetrics

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: local-writer
  AWS_SECRET_ACCESS_KEY: local-writer-secret

x-memetrics: &memetrics
  image: memetrics:cpu
  pull_policy: never  # the scheduler's service builds it for all
  environment:
    <<: *credentials
    AWS_DEFAULT_REGION: us-east-1
    AWS_ENDPOINT_URL: http://s3:8333
    MEMETRICS_WORKSPACE: s3://memes/local
  volumes:
    - models:/home/memetrics/.cache

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    command: server -dir=/data -s3 -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *credentials
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]

  bucket:
    <<: *memetrics
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('memes', exist_ok=True)"]
    depends_on: [s3, scheduler]
    restart: on-failure:20

  scheduler:
    <<: *memetrics
    build: { context: .., dockerfile: infra/cpu.Dockerfile }
    pull_policy: build
    command: dask scheduler
    ports: ["127.0.0.1:8787:8787"]

  worker:
    <<: *memetrics
    command: dask worker tcp://scheduler:8786 --nthreads 2 --memory-limit 4GB
    depends_on: [scheduler]
    restart: unless-stopped
    deploy: { replicas: 2 }

  gpu-worker:
    <<: *memetrics
    profiles: [gpu]
    image: memetrics:cuda
    build: { context: .., dockerfile: infra/cuda.Dockerfile }
    pull_policy: build
    command: dask cuda worker tcp://scheduler:8786 --nthreads 2 --resources GPU=1
    depends_on: [scheduler]
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  client:
    <<: *memetrics
    profiles: [client]
    entrypoint: [memetrics]
    depends_on: [bucket, worker]

volumes:
  models:
  s3:
