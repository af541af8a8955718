# Copy to /etc/grafana/provisioning/dashboards/, and put dashboard.json in the directory that `path` names.
apiVersion: 1
providers:
  - name: ckptdb
    type: file
    options:
      path: /var/lib/grafana/dashboards/ckptdb
