# Prometheus alert rules for one deployment of Perdure, whose processes are scraped as the job "perdure".
# docs/guides/be-on-call.md has a section for each alert.
groups:
  - name: perdure
    rules:
      - alert: PerdureDown
        expr: up{job="perdure"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The process {{ $labels.instance }} does not answer."
          runbook: docs/guides/be-on-call.md#perduredown
      - alert: PerdureStoreDown
        expr: perdure_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The process {{ $labels.instance }} cannot reach the store {{ $labels.store }}."
          runbook: docs/guides/be-on-call.md#perdurestoredown
      - alert: PerdureNoScheduler
        expr: max(perdure_leader{role="scheduler"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No process leads the scheduler."
          runbook: docs/guides/be-on-call.md#perdurenoscheduler
      - alert: PerdureReadModelStopped
        expr: max by (projection) (perdure_projection_stopped) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The read model {{ $labels.projection }} has stopped."
          runbook: docs/guides/be-on-call.md#perdurereadmodelstopped
      - alert: PerdureReadModelBehind
        expr: max by (projection) (perdure_projection_lag_seconds) > 60
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The read model {{ $labels.projection }} is {{ $value | humanizeDuration }} behind the log."
          runbook: docs/guides/be-on-call.md#perdurereadmodelbehind
      - alert: PerdureQueueStuck
        expr: max(perdure_queue_wait_seconds) > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A task has waited {{ $value | humanizeDuration }} for a worker."
          runbook: docs/guides/be-on-call.md#perdurequeuestuck
      - alert: PerdureModelErrors
        expr: sum(rate(perdure_errors_total{kind="model"}[5m])) / sum(rate(perdure_events_total{type="ModelRequested"}[5m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the model requests fail."
          runbook: docs/guides/be-on-call.md#perduremodelerrors
      - alert: PerdureTasksPaused
        expr: max by (cause) (perdure_tasks_paused{cause!="request"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} tasks have paused themselves, with the cause {{ $labels.cause }}."
          runbook: docs/guides/be-on-call.md#perduretaskspaused
      - alert: PerdureTasksFailing
        expr: sum by (agent) (increase(perdure_errors_total{kind="task_failed"}[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "More than 5 tasks of {{ $labels.agent }} have failed in 15 minutes."
          runbook: docs/guides/be-on-call.md#perduretasksfailing
      - alert: PerdureCallsInDoubt
        expr: max(perdure_tasks_waiting{reason="RESOLUTION"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} tasks have a call in doubt."
          runbook: docs/guides/be-on-call.md#perdurecallsindoubt
      - alert: PerdureBudgetsSpent
        expr: max(perdure_tasks_waiting{reason="BUDGET"}) - max(perdure_tasks_capped) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} tasks have spent their budgets."
          runbook: docs/guides/be-on-call.md#perdurebudgetsspent
      - alert: PerdureCredentialsMissing
        expr: max(perdure_tasks_waiting{reason="CREDENTIAL"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} tasks are waiting for a credential or a consent."
          runbook: docs/guides/be-on-call.md#perdurecredentialsmissing
      - alert: PerdureSpendCapReached
        expr: max(perdure_tasks_capped) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} tasks wait for room under a spend cap."
          runbook: docs/guides/be-on-call.md#perdurespendcapreached
      - alert: PerdureNotificationsAbandoned
        expr: max(delta(perdure_notifications_abandoned[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "The delivery of a notification has been given up."
          runbook: docs/guides/be-on-call.md#perdurenotificationsabandoned
      - alert: PerdureDamagedStreams
        expr: max(perdure_damaged_streams) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} streams are damaged, and have been set aside."
          runbook: docs/guides/be-on-call.md#perduredamagedstreams
      - alert: PerdureVerificationFailed
        expr: max(perdure_verification_ok) == 0
        labels: { severity: critical }
        annotations:
          summary: "The last scheduled verification found a problem."
          runbook: docs/guides/be-on-call.md#perdureverificationfailed
      - alert: PerdureVerificationOverdue
        expr: time() - max(perdure_verification_finished_seconds) > 2 * 86400
        labels: { severity: warning }
        annotations:
          summary: "No verification has finished for {{ $value | humanizeDuration }}."
          runbook: docs/guides/be-on-call.md#perdureverificationoverdue
      - alert: PerdureTimestampsLate
        expr: max(perdure_timestamp_lag_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A seal has waited {{ $value | humanizeDuration }} for a timestamp."
          runbook: docs/guides/be-on-call.md#perduretimestampslate
