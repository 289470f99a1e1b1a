# GPU worker. torch's wheels bring CUDA 13. The host needs the NVIDIA container toolkit, driver 580 or newer, and a T4
# or a newer card.
#     docker build -f infra/cuda.Dockerfile -t memetrics:cuda .
FROM python:3.11-slim

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY . /src
# It has every step's libraries, since it does the CPU workers' work where there are none.
RUN pip install --no-cache-dir '/src[gpu,identify,language]' 'dask-cuda[cu13]==26.10.*'

RUN useradd --create-home memetrics && install -d -o memetrics /home/memetrics/.cache
USER memetrics
WORKDIR /home/memetrics
CMD ["dask", "cuda", "worker", "--help"]
