# Prometheus rules for a scrape job named "stepwell". Every process reports the same gauges, hence max().
# The runbook is docs/operations.md.
groups:
  - name: stepwell
    rules:
      - alert: StepwellDown
        expr: up{job="stepwell"} == 0 or absent(up{job="stepwell"})
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Stepwell does not answer." }

      - alert: StepwellDatabaseDown
        expr: stepwell_database_up == 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Stepwell cannot read its database." }

      - alert: StepwellNoWorker
        expr: >
          max by (machine) (stepwell_workers) == 0
          and on (machine) max by (machine) (stepwell_items{status=~"ready|running|waiting"}) > 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "No worker serves {{ $labels.machine }}." }

      - alert: StepwellItemsFailed
        expr: max by (machine, state) (stepwell_items{status="failed"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Items of {{ $labels.machine }} failed at {{ $labels.state }}." }

      - alert: StepwellStepStalled
        expr: >
          max by (machine, state) (stepwell_oldest_ready_seconds) > 3600
          unless max by (machine, state) (stepwell_paused) == 1
          unless sum by (machine, state) (label_replace(increase(stepwell_steps_total[1h]), "state", "$1", "step", "(.*)")) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Items of {{ $labels.machine }} are ready for {{ $labels.state }}, and none has passed in an hour." }

      - alert: StepwellStillPaused
        expr: max by (machine) (stepwell_paused) == 1
        for: 12h
        labels: { severity: warning }
        annotations: { summary: "A step of {{ $labels.machine }} has been paused for 12 hours." }

      - alert: StepwellScheduleOverdue
        expr: max by (machine, schedule) (stepwell_schedule_overdue) == 1
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "A schedule of {{ $labels.machine }} did not fire." }

      - alert: StepwellRunNotSucceeded
        expr: >
          max by (machine, schedule) (stepwell_schedule_last_run_timestamp_seconds)
          > max by (machine, schedule) (stepwell_schedule_last_success_timestamp_seconds)
        for: 6h
        labels: { severity: warning }
        annotations: { summary: "The last run of {{ $labels.machine }} has not succeeded in six hours." }
