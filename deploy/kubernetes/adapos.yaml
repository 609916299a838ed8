# A StatefulSet, for names that outlast a restart: the router hashes devices onto them.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: adapos}
spec:
  replicas: 3 # haproxy.cfg has room for 8
  serviceName: adapos
  podManagementPolicy: Parallel
  minReadySeconds: 10 # so that the router has found one replica before the next is replaced
  selector:
    matchLabels: {app: adapos}
  template:
    metadata:
      labels: {app: adapos}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: adapos}
      containers:
        - name: adapos
          image: adapos
          env:
            - name: ADAPOS_API_KEY
              valueFrom:
                secretKeyRef: {name: adapos, key: ADAPOS_API_KEY}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: 1500m, memory: 1Gi}
---
# For the router and Prometheus, which check each replica themselves. Clients use the service `router`.
apiVersion: v1
kind: Service
metadata: {name: adapos}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: adapos}
  ports:
    - {name: http, port: 8000}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: adapos}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: adapos}
