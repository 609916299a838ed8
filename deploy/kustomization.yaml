# kubectl apply -k deploy. It lives here so that it shares the files of Compose. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: adapos

resources:
  - kubernetes/adapos.yaml
  - kubernetes/router.yaml
  - kubernetes/monitoring.yaml

# To serve your own model, from the volume claim adapos-data:
# components: [kubernetes/own-model]

images:
  - name: adapos
    newName: adapos # where you pushed the image
    newTag: 0.1.0

patches:
  - path: kubernetes/unprivileged.yaml
    target: {kind: Deployment|StatefulSet}

configMapGenerator:
  - {name: router, files: [kubernetes/haproxy.cfg]}
  - {name: prometheus, files: [prometheus/prometheus.yml, prometheus/site.yml, prometheus/alerts.yml]}
  - {name: alertmanager, files: [alertmanager/start]}
  - {name: grafana-settings, envs: [grafana/grafana.env]}
  - {name: grafana-datasource, files: [grafana/datasource.yml]}
  - {name: grafana-provider, files: [grafana/provider.yml]}
  - {name: grafana-dashboard, files: [grafana/dashboard.json]}
