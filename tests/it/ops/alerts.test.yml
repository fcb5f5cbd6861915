# For `promtool test rules`. In each case `bad` must alert, and the others must not.
rule_files: [../../../ops/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="stepwell", instance="bad"}', values: 0x20 }
      - { series: 'up{job="stepwell", instance="good"}', values: 1x20 }
    alert_rule_test:
      - alertname: StepwellDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: stepwell, instance: bad }
            exp_annotations: { summary: "Stepwell does not answer." }

  - interval: 1m
    input_series:
      - { series: 'stepwell_database_up{instance="bad"}', values: 0x20 }
      - { series: 'stepwell_database_up{instance="good"}', values: 1x20 }
    alert_rule_test:
      - alertname: StepwellDatabaseDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad }
            exp_annotations: { summary: "Stepwell cannot read its database." }

  - interval: 1m
    input_series:
      - { series: 'stepwell_workers{machine="bad"}', values: 0x20 }
      - { series: 'stepwell_workers{machine="idle"}', values: 0x20 }
      - { series: 'stepwell_items{machine="bad", status="ready"}', values: 3x20 }
      - { series: 'stepwell_items{machine="idle", status="finished"}', values: 3x20 }
    alert_rule_test:
      - alertname: StepwellNoWorker
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, machine: bad }
            exp_annotations: { summary: "No worker serves bad." }

  - interval: 1m
    input_series:
      - { series: 'stepwell_items{machine="bad", state="a", status="failed"}', values: 1x30 }
      - { series: 'stepwell_items{machine="good", state="a", status="failed"}', values: 0x30 }
    alert_rule_test:
      - alertname: StepwellItemsFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, machine: bad, state: a }
            exp_annotations: { summary: "Items of bad failed at a." }

  - interval: 1m
    input_series:
      - { series: 'stepwell_oldest_ready_seconds{machine="bad", state="a"}', values: 4000x30 }
      - { series: 'stepwell_oldest_ready_seconds{machine="busy", state="a"}', values: 4000x30 }
      - { series: 'stepwell_oldest_ready_seconds{machine="paused", state="a"}', values: 4000x30 }
      - { series: 'stepwell_paused{machine="paused", state="a"}', values: 1x30 }
      - { series: 'stepwell_steps_total{machine="busy", step="a"}', values: 0+5x30 }
      - { series: 'stepwell_steps_total{machine="bad", step="a"}', values: 7x30 }
    alert_rule_test:
      - alertname: StepwellStepStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, machine: bad, state: a }
            exp_annotations: { summary: "Items of bad are ready for a, and none has passed in an hour." }

  - interval: 1m
    input_series:
      - { series: 'stepwell_paused{machine="bad", state="a"}', values: 1x800 }
      - { series: 'stepwell_paused{machine="good", state="a"}', values: 0x800 }
    alert_rule_test:
      - alertname: StepwellStillPaused
        eval_time: 13h
        exp_alerts:
          - exp_labels: { severity: warning, machine: bad }
            exp_annotations: { summary: "A step of bad has been paused for 12 hours." }

  - interval: 1m
    input_series:
      - { series: 'stepwell_schedule_overdue{machine="bad"}', values: 1x20 }
      - { series: 'stepwell_schedule_overdue{machine="good"}', values: 0x20 }
    alert_rule_test:
      - alertname: StepwellScheduleOverdue
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, machine: bad }
            exp_annotations: { summary: "A schedule of bad did not fire." }

  - interval: 1m
    input_series:
      - { series: 'stepwell_schedule_last_run_timestamp_seconds{machine="bad"}', values: 100x450 }
      - { series: 'stepwell_schedule_last_success_timestamp_seconds{machine="bad"}', values: 0x450 }
      - { series: 'stepwell_schedule_last_run_timestamp_seconds{machine="good"}', values: 100x450 }
      - { series: 'stepwell_schedule_last_success_timestamp_seconds{machine="good"}', values: 160x450 }
    alert_rule_test:
      - alertname: StepwellRunNotSucceeded
        eval_time: 7h
        exp_alerts:
          - exp_labels: { severity: warning, machine: bad }
            exp_annotations: { summary: "The last run of bad has not succeeded in six hours." }
