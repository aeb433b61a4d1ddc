# Every server reports the same values for what it reads from Redis, so those take max and never sum.
groups:
  - name: rankvane
    rules:
      - alert: RankvaneDown
        expr: absent(up{job="rankvane"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No Rankvane server answers Prometheus."

      - alert: RankvaneServerDown
        expr: up{job="rankvane"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The server at {{ $labels.instance }} does not answer Prometheus."

      - alert: RankvaneRedisDown
        expr: rankvane_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis, so searches keep your order and clicks are refused."

      - alert: RankvaneDegradedAnswers
        expr: |
          sum by (job, cause) (rate(rankvane_degraded_answers_total[5m]))
            > on (job) group_left 0.01 * sum by (job) (rate(rankvane_decisions_total[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of searches keep your order, because of {{ $labels.cause }}."

      - alert: RankvaneServerErrors
        expr: |
          sum by (job, route) (rate(rankvane_requests_total{status=~"5.."}[5m]))
            / sum by (job, route) (rate(rankvane_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of requests to {{ $labels.route }} fail with a 5xx status."

      - alert: RankvaneSlowSearches
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(rankvane_request_duration_seconds_bucket{route="select"}[5m])))
            > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of searches take more than 100 ms."

      - alert: RankvaneRedisFilling
        expr: max by (job) (rankvane_redis_used_bytes / (rankvane_redis_max_bytes > 0)) > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Redis is over 70% full, and at 80% searches keep your order. Raise maxmemory or shorten click_window_s."

      - alert: RankvaneRedisUnbounded
        expr: max by (job) (rankvane_redis_max_bytes) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Redis has no maxmemory, so it can grow until the system kills it."

      - alert: RankvaneLearnerDown
        expr: max by (job, surface) (rankvane_learner_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No learner works on {{ $labels.surface }}, so its log is filling Redis."

      - alert: RankvaneLearnerBehind
        expr: max by (job, surface) (rankvane_learner_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The learner is over a minute behind on {{ $labels.surface }}."

      - alert: RankvaneClicksCollapsed
        expr: max by (job, surface) (rankvane_click_level) < 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Clicks on {{ $labels.surface }} have stopped or collapsed, so learning is paused. Check the click tracking."

      - alert: RankvaneMostlyRobots
        expr: max by (job, surface) (rankvane_robot_share) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over half of the searches on {{ $labels.surface }} are set aside as not human."

      - alert: RankvaneArchiveFailing
        expr: max by (job, surface) (rankvane_archive_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The archive of {{ $labels.surface }} cannot be written, so Redis is filling. `rankvane status` has the cause."

      - alert: RankvaneArchiveDiskFilling
        expr: min by (job) (rankvane_archive_days_until_full) < 7
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The archive will fill its disk within a week. Make room, or set --archive-gb or --archive-days."

      - alert: RankvaneDamagedRecords
        expr: max by (job, surface) (delta(rankvane_damaged_records[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.surface }} could not be decoded, and were set aside. The learner's log names them."

      - alert: RankvaneNoClicks
        expr: |
          sum by (job, surface) (increase(rankvane_decisions_total[30m])) > 1000
            unless sum by (job, surface) (increase(rankvane_clicks_total[30m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.surface }} has had over 1,000 searches and no click in 30 minutes. Check the frontend."

      - alert: RankvaneClicksRefused
        expr: |
          sum by (job, cause) (increase(rankvane_refused_clicks_total[15m])) > 20
            > on (job) group_left 0.1 * sum by (job) (increase(rankvane_clicks_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than one click is refused as {{ $labels.cause }} for every ten accepted."

      - alert: RankvaneLosingToHoldout
        expr: max by (job, surface) (rankvane_lift_high) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.surface }}, the policy gets fewer clicks than your own order, at 95% confidence."

      - alert: RankvaneUnevenExperiment
        expr: max by (job, experiment) (rankvane_experiment_sample_ratio_alarm * rankvane_experiment_running) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The users of {{ $labels.experiment }} are split unevenly, so it can have no winner."

      - alert: RankvaneArmStopped
        expr: max by (job, experiment, arm) (rankvane_experiment_arm_stopped) == 1
        for: 1m
        labels: {severity: info}
        annotations:
          summary: "The guardrail of {{ $labels.experiment }} has stopped the arm {{ $labels.arm }}."

      - alert: RankvaneFeedsFailing
        expr: max by (job) (rankvane_feeds_failing) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "A news feed cannot be read. GET /api/feeds has the error."
