# Copy to /etc/grafana/provisioning/datasources/, and set `path` to your index.
apiVersion: 1
datasources:
  - name: ckptdb
    uid: ckptdb
    type: frser-sqlite-datasource
    access: proxy
    jsonData:
      path: /srv/ckptdb/ckptdb.sqlite
      pathPrefix: "file:"
      pathOptions: mode=ro
      attachLimit: 0
