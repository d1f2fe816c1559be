# Prometheus rules for evenkeel. Scrape it with `honor_labels: true`, so that `namespace` stays the resource's,
# and give each `--selector` or `--namespace` its own `job`. Test them with `promtool test rules alerts.test.yaml`.
groups:
  - name: evenkeel
    rules:
      - alert: EvenkeelNoLeader
        expr: max by (job) (evenkeel_leader) == 0 or absent(evenkeel_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            No evenkeel process leads, so nothing is reconciled. See its pod and its Lease.

      - alert: EvenkeelResourcesStalled
        expr: sum by (job, kind) (evenkeel_resources{state="stalled"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} {{ $labels.kind }} stalled. `evenkeel status` gives the remedy.

      # An UpgradePolicy may rightly wait for weeks. In a fleet that is never still, raise the threshold.
      - alert: EvenkeelReconcilingForLong
        expr: sum by (job, kind) (evenkeel_resources{state="reconciling", kind!="UpgradePolicy"}) > 0
        for: 60m
        labels: {severity: warning}
        annotations:
          summary: >-
            Some {{ $labels.kind }} has been reconciling at all times for an hour. See `evenkeel status`.

      # The window is shorter than `for`, so one failure does not fire it.
      - alert: EvenkeelPassesFailing
        expr: sum by (job, kind) (rate(evenkeel_passes_total{result="error"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Passes over {{ $labels.kind }} keep failing. The log says why.

      # A converged resource costs no write. In a fleet that is never still, raise the threshold.
      - alert: EvenkeelKeepsWriting
        expr: sum by (job, kind) (rate(evenkeel_requests_total{method!="GET"}[5m])) * 60 > 6
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Writes to {{ $labels.kind }} do not stop. See `evenkeel audit --for 60s`.

      # A hibernated set has no series.
      - alert: EvenkeelMongoDBNoPrimary
        expr: sum by (job, namespace, name) (evenkeel_mongodb_member_state == bool 1) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The replica set {{ $labels.namespace }}/{{ $labels.name }} has no primary that evenkeel can reach.

      # A process that the spec disables counts too.
      - alert: EvenkeelMongoDBMemberDown
        expr: max by (job, namespace, name, member) (evenkeel_mongodb_member_state) == 8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The mongod in {{ $labels.namespace }}/{{ $labels.member }} does not answer.

      - alert: EvenkeelMongoDBMemberLagging
        expr: max by (job, namespace, name, member) (evenkeel_mongodb_member_lag_milliseconds) / 1000 > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.member }} is {{ $value }} seconds behind its primary.

      # These series come from the members themselves, so a set needs spec.prometheus.
      - alert: EvenkeelMongoDBDiskFilling
        expr: floor(100 * mongodb_dbstats_fsUsedSize / mongodb_dbstats_fsTotalSize) >= 85
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The volume of {{ $labels.namespace }}/{{ $labels.pod }} is {{ $value }}% full, and mongod stops when it is
            full. Ask for more in its claim template.

      # A certificate that evenkeel issues is renewed well before this.
      - alert: EvenkeelMongoDBCertificateExpiring
        expr: floor((min by (job, namespace, name) (evenkeel_mongodb_certificate_expiration_timestamp_seconds) - time()) / 86400) < 14
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The certificate of {{ $labels.namespace }}/{{ $labels.name }}, or its authority, expires in {{ $value }} days.
            Renew it.

      # It is 0 until the first backup is done, and while the worker does not answer. An idle set's is a minute or two old.
      - alert: EvenkeelMongoDBBackupBehind
        expr: time() - max by (job, namespace, name) (evenkeel_mongodb_backup_restorable_until_timestamp_seconds) > 300
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: >-
            Recent writes cannot be restored from the policy {{ $labels.namespace }}/{{ $labels.name }}. See `evenkeel status`.

      - alert: EvenkeelMongoDBBackupUnverified
        expr: min by (job, namespace, name) (evenkeel_mongodb_backup_verified) == 0
        labels: {severity: critical}
        annotations:
          summary: >-
            A backup of the policy {{ $labels.namespace }}/{{ $labels.name }} did not restore. See `evenkeel backups`.

      - alert: EvenkeelProviderSilent
        expr: max by (job, name) (evenkeel_provider_silent) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The provider of StorageClient {{ $labels.name }} answers no heartbeat.
