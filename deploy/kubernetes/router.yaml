apiVersion: apps/v1
kind: Deployment
metadata: {name: router}
spec:
  replicas: 2
  selector:
    matchLabels: {app: router}
  template:
    metadata:
      labels: {app: router}
    spec:
      containers:
        - name: haproxy
          image: haproxy:2.8.15-alpine
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: REPLICAS_DOMAIN, value: adapos.$(NAMESPACE).svc.cluster.local}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /router/readyz, port: http}
            periodSeconds: 5
          livenessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 200m, memory: 128Mi}
            limits: {cpu: 1, memory: 512Mi}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy}
      volumes:
        - {name: config, configMap: {name: router}}
---
apiVersion: v1
kind: Service
metadata: {name: router}
spec:
  selector: {app: router}
  ports:
    - {name: http, port: 8000}
