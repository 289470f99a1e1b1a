# For the Dask Kubernetes operator. Push the two images, put their names here, and then:
#     kubectl create secret generic memetrics-s3 --from-env-file=aws.env
#     kubectl apply -f infra/kubernetes.yaml
#     kubectl port-forward service/memetrics-scheduler 8786 8787
#     memetrics submit JOB.toml --scheduler tcp://127.0.0.1:8786      # after which the forward can end
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: memetrics
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: memetrics:cpu
          args: [dask, scheduler]
          envFrom:  # to note in the workspace that a submitted job waits for a worker
            - secretRef: { name: memetrics-s3 }
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe:
            httpGet: { port: http-dashboard, path: /health }
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: memetrics
        dask.org/component: scheduler
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  worker:
    replicas: 4
    spec:
      containers:
        - name: worker
          image: memetrics:cpu
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 4GB]
          envFrom:
            - secretRef: { name: memetrics-s3 }
          resources:
            limits: { cpu: "2", memory: 6Gi }  # a submitted job's driver runs beside one worker
---
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata:
  name: memetrics-gpu
spec:
  cluster: memetrics
  worker:
    replicas: 2
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: worker
          image: memetrics:cuda
          args: [dask, cuda, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --resources, GPU=1]
          envFrom:
            - secretRef: { name: memetrics-s3 }
          resources:
            limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: "1" }
