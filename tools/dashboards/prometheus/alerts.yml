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

      - alert: CkptdbRootMissing
        expr: ckptdb_root_missing == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.root }} is missing or cannot be read"
          description: The index still has its old rows. Mount it, or drop it with `ckptdb forget`.

      # These two fire for a day after a finding is first seen, so that a known fault does not alert for ever.
      - alert: CkptdbNewErrors
        expr: |
          ckptdb_findings{severity="error", code!="root_missing"}
          and time() - ckptdb_newest_finding_timestamp_seconds < 86400
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.root }} has a new {{ $labels.code }} error, and {{ $value }} of these in all"
          description: "`ckptdb check --since 24h` names them, and the last good checkpoints."

      - alert: CkptdbNewWarnings
        expr: ckptdb_findings{severity="warning"} and time() - ckptdb_newest_finding_timestamp_seconds < 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.root }} has a new {{ $labels.code }} warning, and {{ $value }} of these in all"
          description: "`ckptdb check --since 24h` names them."

      # It is silent for a root with nothing scrubbed in two weeks, since not every site runs `ckptdb scrub`.
      - alert: CkptdbScrubBehind
        expr: |
          ckptdb_scrubbed_bytes / (ckptdb_scrubbed_bytes + ckptdb_unscrubbed_bytes) < 0.5
          and max_over_time(ckptdb_scrubbed_bytes[14d]) > 0
        for: 7d
        labels:
          severity: warning
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of {{ $labels.root }} has been scrubbed"
          description: "`ckptdb scrub` is not running, or needs a larger budget."

      # Fires for a day after each rise, so that known damage does not alert for ever.
      - alert: CkptdbNewDamage
        expr: |
          ckptdb_checkpoints{status="damaged"} - min_over_time(ckptdb_checkpoints{status="damaged"}[1d]) > 0
        labels:
          severity: critical
        annotations:
          summary: "Damaged checkpoints in {{ $labels.root }} rose by {{ $value }} in the last day"
          description: They will not restore. `ckptdb check` names them, and the cause.

      # Two weeks leave time to send a plan round, and to wait for the purge.
      - alert: CkptdbDiskFilling
        expr: ckptdb_days_until_full < 14
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The disk of {{ $labels.root }} will be full in {{ $value }} days, at its recent rate"
          description: "`ckptdb reclaim` lists what could go, and `ckptdb-prune purge` empties the trash."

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
          description: The Change column of `ckptdb report` shows which experiments grew.
