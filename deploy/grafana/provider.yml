apiVersion: 1
providers:
  - name: adapos
    type: file
    options:
      path: /etc/grafana/dashboards
