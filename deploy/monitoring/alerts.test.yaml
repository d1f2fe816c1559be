# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: nothing fires when all is well, or on trouble that passes
    interval: 1m
    input_series:
      - series: evenkeel_leader{job="a", instance="first"}
        values: 1x9 0x80
      - series: evenkeel_leader{job="a", instance="second"}
        values: 0x11 1x78
      - series: evenkeel_resources{job="a", kind="Glance", state="ready"}
        values: 3x90
      - series: evenkeel_resources{job="a", kind="Glance", state="resting"}
        values: 1x90
      - series: evenkeel_resources{job="a", kind="Glance", state="stalled"}
        values: 1x4 0x85
      - series: evenkeel_resources{job="a", kind="Glance", state="reconciling"}
        values: 1x29 0x60
      - series: evenkeel_resources{job="a", kind="UpgradePolicy", state="reconciling"}
        values: 1x90
      - series: evenkeel_passes_total{job="a", kind="Glance", result="error"}
        values: 0x4 1x85
      - series: evenkeel_passes_total{job="a", kind="Glance", result="ready"}
        values: 0+6x90
      - series: evenkeel_requests_total{job="a", kind="Secret", method="PATCH"}
        values: 0+500x10 5000x79
      - series: evenkeel_requests_total{job="a", kind="Secret", method="GET"}
        values: 0+60x90
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="orders", member="orders-0"}
        values: 1x9 8x2 2x77
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="orders", member="orders-1"}
        values: 2x10 1x79
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="orders", member="orders-2"}
        values: 7x90
      - series: evenkeel_mongodb_member_lag_milliseconds{job="a", namespace="shop", name="orders", member="orders-1"}
        values: 60000x2 500x87
      - series: mongodb_dbstats_fsUsedSize{namespace="shop", pod="orders-0"}
        values: 84x9 95x2 60x77
      - series: mongodb_dbstats_fsTotalSize{namespace="shop", pod="orders-0"}
        values: 100x90
      - series: evenkeel_mongodb_certificate_expiration_timestamp_seconds{job="a", namespace="shop", name="orders"}
        values: 1296000x90
      - series: evenkeel_mongodb_backup_restorable_until_timestamp_seconds{job="a", namespace="shop", name="nightly"}
        values: 0x9 480+60x80
      - series: evenkeel_mongodb_backup_verified{job="a", namespace="shop", name="nightly"}
        values: 1x90
      - series: evenkeel_provider_silent{job="a", name="east"}
        values: 0x9 1x1 0x78
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 90m
        exp_samples: []

  - name: a shard has only a standby
    interval: 1m
    input_series:
      - series: evenkeel_leader{job="a"}
        values: 0x90
      - series: evenkeel_leader{job="b"}
        values: 1x90
    alert_rule_test:
      - {alertname: EvenkeelNoLeader, eval_time: 4m, exp_alerts: []}
      - alertname: EvenkeelNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: a, severity: critical}
            exp_annotations:
              summary: No evenkeel process leads, so nothing is reconciled. See its pod and its Lease.

  - name: nothing is scraped
    interval: 1m
    alert_rule_test:
      - {alertname: EvenkeelNoLeader, eval_time: 4m, exp_alerts: []}
      - alertname: EvenkeelNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No evenkeel process leads, so nothing is reconciled. See its pod and its Lease.

  - name: resources are stalled
    interval: 1m
    input_series:
      - series: evenkeel_resources{job="a", kind="Glance", state="stalled"}
        values: 2x90
    alert_rule_test:
      - {alertname: EvenkeelResourcesStalled, eval_time: 9m, exp_alerts: []}
      - alertname: EvenkeelResourcesStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: a, kind: Glance, severity: warning}
            exp_annotations:
              summary: 2 Glance stalled. `evenkeel status` gives the remedy.

  - name: a resource never gets there
    interval: 1m
    input_series:
      - series: evenkeel_resources{job="a", kind="Glance", state="reconciling"}
        values: 1x90
    alert_rule_test:
      - {alertname: EvenkeelReconcilingForLong, eval_time: 59m, exp_alerts: []}
      - alertname: EvenkeelReconcilingForLong
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: a, kind: Glance, severity: warning}
            exp_annotations:
              summary: Some Glance has been reconciling at all times for an hour. See `evenkeel status`.

  - name: passes keep failing
    interval: 1m
    input_series:
      - series: evenkeel_passes_total{job="a", kind="Glance", result="error"}
        values: 0+1x90
    alert_rule_test:
      - {alertname: EvenkeelPassesFailing, eval_time: 14m, exp_alerts: []}
      - alertname: EvenkeelPassesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: a, kind: Glance, severity: warning}
            exp_annotations:
              summary: Passes over Glance keep failing. The log says why.

  - name: writes do not stop
    interval: 1m
    input_series:
      - series: evenkeel_requests_total{job="a", kind="Secret", method="PATCH"}
        values: 0+10x90
    alert_rule_test:
      - {alertname: EvenkeelKeepsWriting, eval_time: 29m, exp_alerts: []}
      - alertname: EvenkeelKeepsWriting
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: a, kind: Secret, severity: warning}
            exp_annotations:
              summary: Writes to Secret do not stop. See `evenkeel audit --for 60s`.

  - name: one set of two has no primary
    interval: 1m
    input_series:
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="orders", member="orders-0"}
        values: 2x90
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="orders", member="orders-1"}
        values: 8x90
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="carts", member="carts-0"}
        values: 1x90
    alert_rule_test:
      - {alertname: EvenkeelMongoDBNoPrimary, eval_time: 4m, exp_alerts: []}
      - alertname: EvenkeelMongoDBNoPrimary
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: a, namespace: shop, name: orders, severity: critical}
            exp_annotations:
              summary: The replica set shop/orders has no primary that evenkeel can reach.

  - name: a member does not answer
    interval: 1m
    input_series:
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="orders", member="orders-0"}
        values: 1x90
      - series: evenkeel_mongodb_member_state{job="a", namespace="shop", name="orders", member="orders-1"}
        values: 8x90
    alert_rule_test:
      - {alertname: EvenkeelMongoDBMemberDown, eval_time: 9m, exp_alerts: []}
      - alertname: EvenkeelMongoDBMemberDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: a, namespace: shop, name: orders, member: orders-1, severity: warning}
            exp_annotations:
              summary: The mongod in shop/orders-1 does not answer.

  - name: a member lags
    interval: 1m
    input_series:
      - series: evenkeel_mongodb_member_lag_milliseconds{job="a", namespace="shop", name="orders", member="orders-1"}
        values: 45000x90
    alert_rule_test:
      - {alertname: EvenkeelMongoDBMemberLagging, eval_time: 9m, exp_alerts: []}
      - alertname: EvenkeelMongoDBMemberLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: a, namespace: shop, name: orders, member: orders-1, severity: warning}
            exp_annotations:
              summary: shop/orders-1 is 45 seconds behind its primary.

  - name: a disk fills
    interval: 1m
    input_series:
      - series: mongodb_dbstats_fsUsedSize{namespace="shop", pod="orders-0"}
        values: 905x90
      - series: mongodb_dbstats_fsTotalSize{namespace="shop", pod="orders-0"}
        values: 1000x90
    alert_rule_test:
      - {alertname: EvenkeelMongoDBDiskFilling, eval_time: 4m, exp_alerts: []}
      - alertname: EvenkeelMongoDBDiskFilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: shop, pod: orders-0, severity: critical}
            exp_annotations:
              summary: >-
                The volume of shop/orders-0 is 90% full, and mongod stops when it is full. Ask for more in its claim template.

  - name: a certificate has ten days left
    interval: 1m
    input_series:
      - series: evenkeel_mongodb_certificate_expiration_timestamp_seconds{job="a", namespace="shop", name="orders"}
        values: 870000x90
    alert_rule_test:
      - alertname: EvenkeelMongoDBCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: a, namespace: shop, name: orders, severity: warning}
            exp_annotations:
              summary: The certificate of shop/orders, or its authority, expires in 10 days. Renew it.

  - name: a policy stops archiving, and its backup does not restore
    interval: 1m
    input_series:
      - series: evenkeel_mongodb_backup_restorable_until_timestamp_seconds{job="a", namespace="shop", name="nightly"}
        values: 0+60x10 600x79
      - series: evenkeel_mongodb_backup_verified{job="a", namespace="shop", name="nightly"}
        values: 1x20 0x69
    alert_rule_test:
      - {alertname: EvenkeelMongoDBBackupBehind, eval_time: 24m, exp_alerts: []}
      - alertname: EvenkeelMongoDBBackupBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: a, namespace: shop, name: nightly, severity: critical}
            exp_annotations:
              summary: Recent writes cannot be restored from the policy shop/nightly. See `evenkeel status`.
      - alertname: EvenkeelMongoDBBackupUnverified
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: a, namespace: shop, name: nightly, severity: critical}
            exp_annotations:
              summary: A backup of the policy shop/nightly did not restore. See `evenkeel backups`.

  - name: a provider is silent
    interval: 1m
    input_series:
      - series: evenkeel_provider_silent{job="a", name="east"}
        values: 1x90
    alert_rule_test:
      - {alertname: EvenkeelProviderSilent, eval_time: 4m, exp_alerts: []}
      - alertname: EvenkeelProviderSilent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: a, name: east, severity: warning}
            exp_annotations:
              summary: The provider of StorageClient east answers no heartbeat.
