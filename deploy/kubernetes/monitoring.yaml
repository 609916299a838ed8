apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: prometheus}
  template:
    metadata:
      labels: {app: prometheus}
    spec:
      containers:
        - name: prometheus
          image: prom/prometheus:v3.5.0
          args:
            - --config.file=/etc/prometheus/prometheus.yml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.time=30d
            - --storage.tsdb.retention.size=4GB
          readinessProbe:
            httpGet: {path: /-/ready, port: 9090}
          livenessProbe:
            httpGet: {path: /-/healthy, port: 9090}
            initialDelaySeconds: 60
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/prometheus}
            - {name: key, mountPath: /run/secrets}
            - {name: data, mountPath: /prometheus}
      volumes:
        - {name: config, configMap: {name: prometheus}}
        - {name: key, secret: {secretName: adapos, items: [{key: ADAPOS_API_KEY, path: ADAPOS_API_KEY}]}}
        - {name: data, persistentVolumeClaim: {claimName: prometheus}}
---
apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec:
  selector: {app: prometheus}
  ports:
    - {name: http, port: 9090}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: prometheus}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: alertmanager}
spec:
  selector:
    matchLabels: {app: alertmanager}
  template:
    metadata:
      labels: {app: alertmanager}
    spec:
      containers:
        - name: alertmanager
          image: prom/alertmanager:v0.28.1
          command: [sh, /etc/alertmanager/start, --storage.path=/tmp/alertmanager]
          env:
            - name: ALERT_WEBHOOK
              valueFrom:
                secretKeyRef: {name: adapos, key: ALERT_WEBHOOK, optional: true}
          readinessProbe:
            httpGet: {path: /-/ready, port: 9093}
          livenessProbe:
            httpGet: {path: /-/healthy, port: 9093}
            initialDelaySeconds: 60
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: 250m, memory: 128Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/alertmanager}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: alertmanager}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: alertmanager}
spec:
  selector: {app: alertmanager}
  ports:
    - {name: http, port: 9093}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana}
spec:
  selector:
    matchLabels: {app: grafana}
  template:
    metadata:
      labels: {app: grafana}
    spec:
      containers:
        - name: grafana
          image: grafana/grafana:11.6.5
          envFrom:
            - configMapRef: {name: grafana-settings}
          env:
            - name: GF_SECURITY_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: adapos, key: GRAFANA_PASSWORD}
          readinessProbe:
            httpGet: {path: /api/health, port: 3000}
          livenessProbe:
            httpGet: {path: /api/health, port: 3000}
            initialDelaySeconds: 60
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {cpu: 1, memory: 512Mi}
          volumeMounts:
            - {name: datasource, mountPath: /etc/grafana/provisioning/datasources}
            - {name: provider, mountPath: /etc/grafana/provisioning/dashboards}
            - {name: dashboard, mountPath: /etc/grafana/dashboards}
            - {name: data, mountPath: /var/lib/grafana}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: datasource, configMap: {name: grafana-datasource}}
        - {name: provider, configMap: {name: grafana-provider}}
        - {name: dashboard, configMap: {name: grafana-dashboard}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: grafana}
spec:
  selector: {app: grafana}
  ports:
    - {name: http, port: 3000}
