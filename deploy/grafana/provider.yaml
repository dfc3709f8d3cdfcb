apiVersion: 1
providers:
  - name: streamreject
    type: file
    options:
      path: /etc/grafana/dashboards
