# GPU worker. torch's wheels bring CUDA, so the host needs only a driver and the NVIDIA container toolkit.
#     docker build -f infra/cuda.Dockerfile -t memetrics:cuda .
FROM python:3.11-slim

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY . /src
RUN pip install --no-cache-dir '/src[gpu]' 'dask-cuda[cu13]==26.10.*'

RUN useradd --create-home memetrics && install -d -o memetrics /home/memetrics/.cache
USER memetrics
WORKDIR /home/memetrics
CMD ["dask", "cuda", "worker", "--help"]
