#!/usr/bin/env bash
# A Dask scheduler, workers and a SeaweedFS S3 server on loopback, without Docker. Ctrl-C stops them.
#
#     infra/local-cluster.sh FOLDER [WORKERS]      then, in another shell:  source FOLDER/env
#
# Needs `dask` and `weed` on the PATH. It takes the ports PORT to PORT+9; the default is 18780.
set -euo pipefail

folder=${1:?usage: local-cluster.sh FOLDER [WORKERS]}
workers=${2:-2}
port=${PORT:-18780}
for program in dask weed; do
    command -v "$program" >/dev/null || { echo "$program is not on the PATH. See docs/cluster-with-s3.md." >&2; exit 2; }
done
mkdir -p "$folder/s3"
cd "$folder"
rm -f env scheduler.json

export AWS_ACCESS_KEY_ID=local-writer AWS_SECRET_ACCESS_KEY=local-writer-secret AWS_DEFAULT_REGION=us-east-1
export AWS_ENDPOINT_URL=http://127.0.0.1:$((port + 2)) AWS_EC2_METADATA_DISABLED=true
unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3
cat >identities.json <<JSON
{"identities": [
  {"name": "writer", "actions": ["Admin", "Read", "List", "Write"],
   "credentials": [{"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]},
  {"name": "reader", "actions": ["Read", "List"],
   "credentials": [{"accessKey": "local-reader", "secretKey": "local-reader-secret"}]}
]}
JSON

started=()
trap 'kill "${started[@]}" 2>/dev/null; wait' EXIT
trap 'exit 0' INT TERM
start() {
    local log=$1
    shift
    "$@" >"$log.log" 2>&1 &
    started+=($!)
}

start s3 weed server -dir=s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.volumeSizeLimitMB=1024 -volume.max=0 -volume.preStopSeconds=0 \
    -s3 -s3.config=identities.json -s3.port.iceberg=0 \
    -s3.port=$((port + 2)) -s3.port.grpc=$((port + 3)) -master.port=$((port + 4)) -master.port.grpc=$((port + 5)) \
    -volume.port=$((port + 6)) -volume.port.grpc=$((port + 7)) -filer.port=$((port + 8)) -filer.port.grpc=$((port + 9))
start scheduler dask scheduler --host 127.0.0.1 --port "$port" --dashboard-address 127.0.0.1:$((port + 1)) \
    --scheduler-file scheduler.json
start workers dask worker "tcp://127.0.0.1:$port" --nworkers "$workers" --nthreads 1 --memory-limit 4GB \
    --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0

"$(dirname "$(command -v dask)")/python" - <<'PYTHON'
import time

import s3fs

for _ in range(60):
    try:
        s3 = s3fs.S3FileSystem(use_listings_cache=False)
        s3.makedirs("memes", exist_ok=True)
        s3.pipe_file("memes/.ready", b"ready")
        break
    except Exception:
        time.sleep(1)
else:
    raise SystemExit("SeaweedFS did not start. See s3.log.")
PYTHON

{
    for name in AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_DEFAULT_REGION AWS_ENDPOINT_URL AWS_EC2_METADATA_DISABLED; do
        echo "export $name=${!name}"
    done
    echo "export MEMETRICS_WORKSPACE=s3://memes/local"
} >env.draft
mv env.draft env
echo "Ready. Try:  source $PWD/env && memetrics demo --scheduler tcp://127.0.0.1:$port"
wait -n
echo "A server stopped. See the logs in $PWD." >&2
exit 1
