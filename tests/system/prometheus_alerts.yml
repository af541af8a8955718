# For `promtool test rules`. Each alert must fire when it should, and only then.
rule_files:
  - ../../tools/dashboards/prometheus/alerts.yml
evaluation_interval: 5m

tests:
  - name: a stale root, a fresh one, and one that was never read
    interval: 5m
    input_series:
      - { series: 'ckptdb_last_success_timestamp_seconds{root="/stale"}', values: 0x330 }
      - { series: 'ckptdb_last_success_timestamp_seconds{root="/fresh"}', values: 0+300x330 }
      - { series: 'ckptdb_last_scan_timestamp_seconds{root="/fresh"}', values: 0+300x330 }
      - { series: 'ckptdb_last_scan_timestamp_seconds{root="/never"}', values: 0+300x330 }
    alert_rule_test:
      - { eval_time: 25h, alertname: CkptdbIndexStale }
      - eval_time: 27h
        alertname: CkptdbIndexStale
        exp_alerts:
          - exp_labels: { root: /stale, severity: warning }
            exp_annotations:
              summary: /stale was last scanned in full 1d 3h 0m 0s ago
              description: The scheduled scan is not running, or cannot read all of the root. See `ckptdb check`.
      - eval_time: 1h
        alertname: CkptdbRootNeverScanned
        exp_alerts:
          - exp_labels: { root: /never, severity: warning }
            exp_annotations:
              summary: No scan has read all of /never
              description: See `ckptdb check` for what cannot be read, or drop the root with `ckptdb forget`.

  - name: new damage alerts for a day, and old damage never; then the gauges stop
    interval: 5m
    input_series:
      - { series: 'ckptdb_checkpoints{root="/new",status="damaged"}', values: 1x24 3x312 }
      - { series: 'ckptdb_checkpoints{root="/old",status="damaged"}', values: 5x336 }
      - { series: 'ckptdb_checkpoints{root="/old",status="complete"}', values: 0+1x336 }
    alert_rule_test:
      - { eval_time: 1h, alertname: CkptdbNewDamage }
      - eval_time: 3h
        alertname: CkptdbNewDamage
        exp_alerts:
          - exp_labels: { root: /new, status: damaged, severity: critical }
            exp_annotations:
              summary: Damaged checkpoints in /new rose by 2 in the last day
              description: They will not restore. `ckptdb check` names them, and the cause.
      - { eval_time: 27h, alertname: CkptdbNewDamage }
      - { eval_time: 27h, alertname: CkptdbGaugesMissing }
      - eval_time: 30h
        alertname: CkptdbGaugesMissing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Prometheus has no gauges from ckptdb
              description: Check that node_exporter is up, and can read the file that `ckptdb export prometheus` writes.

  - name: growth must be large both in bytes and as a share, and a new root is not growth
    interval: 5m
    input_series:
      - { series: 'ckptdb_checkpoint_bytes{root="/fast",status="complete"}', values: 1099511627776x290 2199023255552x30 }
      - { series: 'ckptdb_checkpoint_bytes{root="/fast",status="damaged"}', values: 1000x320 }
      - { series: 'ckptdb_checkpoint_bytes{root="/small",status="complete"}', values: 1000x290 9000000x30 }
      - { series: 'ckptdb_checkpoint_bytes{root="/large",status="complete"}', values: 1e15x290 1.01e15x30 }
      - { series: 'ckptdb_checkpoint_bytes{root="/added",status="complete"}', values: _x290 1e15x30 }
    alert_rule_test:
      - { eval_time: 24h, alertname: CkptdbFastGrowth }
      - eval_time: 26h
        alertname: CkptdbFastGrowth
        exp_alerts:
          - exp_labels: { root: /fast, severity: warning }
            exp_annotations:
              summary: /fast grew by 1TiB in a day
              description: The Change column of `ckptdb report` shows which experiments grew.

  - name: a missing root alerts until it is back
    interval: 5m
    input_series:
      - { series: 'ckptdb_root_missing{root="/gone"}', values: 1x12 0x12 }
      - { series: 'ckptdb_root_missing{root="/there"}', values: 0x24 }
    alert_rule_test:
      - eval_time: 30m
        alertname: CkptdbRootMissing
        exp_alerts:
          - exp_labels: { root: /gone, severity: critical }
            exp_annotations:
              summary: /gone is missing or cannot be read
              description: The index still has its old rows. Mount it, or drop it with `ckptdb forget`.
      - { eval_time: 2h, alertname: CkptdbRootMissing }

  - name: a new finding alerts for a day, even if it replaces one that was repaired
    interval: 5m
    input_series:
      - { series: 'ckptdb_findings{root="/a",severity="error",code="metric_diverged"}', values: 2x700 }
      - series: 'ckptdb_newest_finding_timestamp_seconds{root="/a",severity="error",code="metric_diverged"}'
        values: 0x359 108000x340
      - { series: 'ckptdb_findings{root="/a",severity="warning",code="run_deleted"}', values: 1x700 }
      - { series: 'ckptdb_newest_finding_timestamp_seconds{root="/a",severity="warning",code="run_deleted"}', values: 0x700 }
    alert_rule_test:
      - eval_time: 1h
        alertname: CkptdbNewWarnings
        exp_alerts:
          - exp_labels: { root: /a, code: run_deleted, severity: warning }
            exp_annotations:
              summary: /a has a new run_deleted warning, and 1 of these in all
              description: "`ckptdb check --since 24h` names them."
      - { eval_time: 25h, alertname: CkptdbNewWarnings }
      - { eval_time: 25h, alertname: CkptdbNewErrors }
      - eval_time: 31h
        alertname: CkptdbNewErrors
        exp_alerts:
          - exp_labels: { root: /a, code: metric_diverged, severity: critical }
            exp_annotations:
              summary: /a has a new metric_diverged error, and 2 of these in all
              description: "`ckptdb check --since 24h` names them, and the last good checkpoints."
      - { eval_time: 55h, alertname: CkptdbNewErrors }

  - name: scrub falls behind for a week, and a root that is never scrubbed does not alert
    interval: 5m
    input_series:
      - { series: 'ckptdb_scrubbed_bytes{root="/behind"}', values: 25x2100 }
      - { series: 'ckptdb_unscrubbed_bytes{root="/behind"}', values: 75x2100 }
      - { series: 'ckptdb_scrubbed_bytes{root="/level"}', values: 90x2100 }
      - { series: 'ckptdb_unscrubbed_bytes{root="/level"}', values: 10x2100 }
      - { series: 'ckptdb_scrubbed_bytes{root="/never"}', values: 0x2100 }
      - { series: 'ckptdb_unscrubbed_bytes{root="/never"}', values: 100x2100 }
    alert_rule_test:
      - { eval_time: 6d, alertname: CkptdbScrubBehind }
      - eval_time: 7d1h
        alertname: CkptdbScrubBehind
        exp_alerts:
          - exp_labels: { root: /behind, severity: warning }
            exp_annotations:
              summary: Only 25% of /behind has been scrubbed
              description: "`ckptdb scrub` is not running, or needs a larger budget."

  - name: a disk that will be full within two weeks
    interval: 5m
    input_series:
      - { series: 'ckptdb_days_until_full{root="/soon"}', values: 9.5x12 }
      - { series: 'ckptdb_days_until_full{root="/later"}', values: 40x12 }
    alert_rule_test:
      - eval_time: 30m
        alertname: CkptdbDiskFilling
        exp_alerts:
          - exp_labels: { root: /soon, severity: warning }
            exp_annotations:
              summary: The disk of /soon will be full in 9.5 days, at its recent rate
              description: "`ckptdb reclaim` lists what could go, and `ckptdb-prune purge` empties the trash."
