# Scheduler, CPU worker and client. From the repository's root:
#     docker build -f infra/cpu.Dockerfile -t memetrics:cpu .
FROM python:3.11-slim

# The default build of torch would add several GB of CUDA libraries.
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchvision
COPY . /src
# Dask is held at the version that dask-cuda pins, so that these workers can share a cluster with GPU ones.
RUN pip install --no-cache-dir '/src[identify,language]' dask==2026.7.1 distributed==2026.7.1

RUN useradd --create-home memetrics && install -d -o memetrics /home/memetrics/.cache
USER memetrics
WORKDIR /home/memetrics
CMD ["memetrics", "--help"]
