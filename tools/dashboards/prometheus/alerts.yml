# Alerts on the gauges of `ckptdb export prometheus`. List this file under `rule_files` in prometheus.yml.
# The thresholds suit a daily scan.
groups:
  - name: ckptdb
    rules:
      - alert: CkptdbIndexStale
        expr: time() - ckptdb_last_success_timestamp_seconds > 26 * 3600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.root }} was last scanned in full {{ $value | humanizeDuration }} ago"
          description: The scheduled scan is not running, or cannot read all of the root. See `ckptdb check`.

      - alert: CkptdbRootNeverScanned
        expr: ckptdb_last_scan_timestamp_seconds unless ckptdb_last_success_timestamp_seconds
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "No scan has read all of {{ $labels.root }}"
          description: See `ckptdb check` for what cannot be read, or drop the root with `ckptdb forget`.

      - alert: CkptdbGaugesMissing
        expr: absent(ckptdb_checkpoints)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no gauges from ckptdb
          description: Check that node_exporter is up, and can read the file that `ckptdb export prometheus` writes.

      # Fires for a day after each rise, so that known damage does not alert for ever.
      - alert: CkptdbNewDamage
        expr: |
          ckptdb_checkpoints{status="damaged"} - min_over_time(ckptdb_checkpoints{status="damaged"}[1d]) > 0
        labels:
          severity: critical
        annotations:
          summary: "Damaged checkpoints in {{ $labels.root }} rose by {{ $value }} in the last day"
          description: They will not restore. `ckptdb check` names them, and the cause.

      # Both over 100 GiB and over a tenth, so that neither a small root nor a large one alerts on an ordinary day.
      - alert: CkptdbFastGrowth
        expr: |
          sum without (status) (ckptdb_checkpoint_bytes) - sum without (status) (ckptdb_checkpoint_bytes offset 1d)
            > 100 * 2^30
          and
          sum without (status) (ckptdb_checkpoint_bytes)
            > 1.1 * sum without (status) (ckptdb_checkpoint_bytes offset 1d)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.root }} grew by {{ $value | humanize1024 }}B in a day"
          description: The Change column of `ckptdb report` shows which runs grew.
