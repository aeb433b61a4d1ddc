# promtool test rules alerts.test.yml
# Each series has one sample a minute for an hour. The instances a and b are replicas.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rankvane", instance="a"}', values: 0x60}
      - {series: 'up{job="rankvane", instance="b"}', values: 0x60}
    alert_rule_test:
      - alertname: RankvaneDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No Rankvane server answers Prometheus."

  - interval: 1m
    input_series:
      - {series: 'up{job="rankvane", instance="a"}', values: 0x60}
      - {series: 'up{job="rankvane", instance="b"}', values: 1x60}
    alert_rule_test:
      - {alertname: RankvaneDown, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'up{job="rankvane", instance="a"}', values: 0x60}
      - {series: 'up{job="rankvane", instance="b"}', values: 1x60}
    alert_rule_test:
      - alertname: RankvaneServerDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, instance: a}
            exp_annotations:
              summary: "The server at a does not answer Prometheus."

  - interval: 1m
    input_series:
      - {series: 'up{job="rankvane", instance="a"}', values: 1x57 0 0 0}
    alert_rule_test:
      - {alertname: RankvaneServerDown, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_redis_up{job="rankvane", instance="a"}', values: 0x60}
      - {series: 'rankvane_redis_up{job="rankvane", instance="b"}', values: 1x60}
    alert_rule_test:
      - alertname: RankvaneRedisDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: rankvane, instance: a}
            exp_annotations:
              summary: "a cannot reach Redis, so searches keep your order and clicks are refused."

  - interval: 1m
    input_series:
      - {series: 'rankvane_redis_up{job="rankvane", instance="a"}', values: 1x60}
      - {series: 'rankvane_redis_up{job="rankvane", instance="b"}', values: 1x60}
    alert_rule_test:
      - {alertname: RankvaneRedisDown, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="a", cause="redis_full"}', values: 0+20x60}
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="b", cause="redis_full"}', values: 0+20x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0+1000x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0+1000x60}
    alert_rule_test:
      - alertname: RankvaneDegradedAnswers
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: rankvane, cause: redis_full}
            exp_annotations:
              summary: "Over 1% of searches keep your order, because of redis_full."

  - interval: 1m
    input_series:
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="a", cause="redis_full"}', values: 0+20x60}
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="b", cause="redis_full"}', values: 0+20x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0x60}
    alert_rule_test:
      - alertname: RankvaneDegradedAnswers
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: rankvane, cause: redis_full}
            exp_annotations:
              summary: "Over 1% of searches keep your order, because of redis_full."

  - interval: 1m
    input_series:
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="a", cause="redis_full"}', values: 0+5x60}
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="b", cause="redis_full"}', values: 0+5x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0+1000x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0+1000x60}
    alert_rule_test:
      - {alertname: RankvaneDegradedAnswers, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="a", cause="redis_full"}', values: 0x60}
      - {series: 'rankvane_degraded_answers_total{job="rankvane", instance="b", cause="redis_full"}', values: 0x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0x60}
    alert_rule_test:
      - {alertname: RankvaneDegradedAnswers, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_requests_total{job="rankvane", instance="a", route="click", status="503"}', values: 0+20x60}
      - {series: 'rankvane_requests_total{job="rankvane", instance="a", route="click", status="202"}', values: 0+1000x60}
    alert_rule_test:
      - alertname: RankvaneServerErrors
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, route: click}
            exp_annotations:
              summary: "Over 1% of requests to click fail with a 5xx status."

  - interval: 1m
    input_series:
      - {series: 'rankvane_requests_total{job="rankvane", instance="a", route="click", status="503"}', values: 0+5x60}
      - {series: 'rankvane_requests_total{job="rankvane", instance="a", route="click", status="404"}', values: 0+1000x60}
    alert_rule_test:
      - {alertname: RankvaneServerErrors, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_request_duration_seconds_bucket{job="rankvane", instance="a", route="select", le="0.1"}', values: 0+980x60}
      - {series: 'rankvane_request_duration_seconds_bucket{job="rankvane", instance="a", route="select", le="0.25"}', values: 0+1000x60}
      - {series: 'rankvane_request_duration_seconds_bucket{job="rankvane", instance="a", route="select", le="+Inf"}', values: 0+1000x60}
    alert_rule_test:
      - alertname: RankvaneSlowSearches
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane}
            exp_annotations:
              summary: "Over 1% of searches take more than 100 ms."

  - interval: 1m
    input_series:
      - {series: 'rankvane_request_duration_seconds_bucket{job="rankvane", instance="a", route="select", le="0.1"}', values: 0+995x60}
      - {series: 'rankvane_request_duration_seconds_bucket{job="rankvane", instance="a", route="select", le="0.25"}', values: 0+1000x60}
      - {series: 'rankvane_request_duration_seconds_bucket{job="rankvane", instance="a", route="select", le="+Inf"}', values: 0+1000x60}
    alert_rule_test:
      - {alertname: RankvaneSlowSearches, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_redis_used_bytes{job="rankvane", instance="a"}', values: 75x60}
      - {series: 'rankvane_redis_used_bytes{job="rankvane", instance="b"}', values: 75x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="a"}', values: 100x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="b"}', values: 100x60}
    alert_rule_test:
      - alertname: RankvaneRedisFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane}
            exp_annotations:
              summary: "Redis is over 70% full, and at 80% searches keep your order. Raise maxmemory or shorten click_window_s."

  - interval: 1m
    input_series:
      - {series: 'rankvane_redis_used_bytes{job="rankvane", instance="a"}', values: 65x60}
      - {series: 'rankvane_redis_used_bytes{job="rankvane", instance="b"}', values: 65x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="a"}', values: 100x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="b"}', values: 100x60}
    alert_rule_test:
      - {alertname: RankvaneRedisFilling, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_redis_used_bytes{job="rankvane", instance="a"}', values: 65x60}
      - {series: 'rankvane_redis_used_bytes{job="rankvane", instance="b"}', values: 65x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="a"}', values: 0x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="b"}', values: 0x60}
    alert_rule_test:
      - {alertname: RankvaneRedisFilling, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="a"}', values: 0x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="b"}', values: 0x60}
    alert_rule_test:
      - alertname: RankvaneRedisUnbounded
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane}
            exp_annotations:
              summary: "Redis has no maxmemory, so it can grow until the system kills it."

  - interval: 1m
    input_series:
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="a"}', values: 100x60}
      - {series: 'rankvane_redis_max_bytes{job="rankvane", instance="b"}', values: 100x60}
    alert_rule_test:
      - {alertname: RankvaneRedisUnbounded, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_learner_up{job="rankvane", instance="a", surface="shop"}', values: 0x60}
      - {series: 'rankvane_learner_up{job="rankvane", instance="b", surface="shop"}', values: 0x60}
      - {series: 'rankvane_learner_up{job="rankvane", instance="a", surface="news"}', values: 1x60}
      - {series: 'rankvane_learner_up{job="rankvane", instance="b", surface="news"}', values: 1x60}
    alert_rule_test:
      - alertname: RankvaneLearnerDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: rankvane, surface: shop}
            exp_annotations:
              summary: "No learner works on shop, so its log is filling Redis."

  - interval: 1m
    input_series:
      - {series: 'rankvane_learner_up{job="rankvane", instance="a", surface="shop"}', values: 1x59 0}
      - {series: 'rankvane_learner_up{job="rankvane", instance="b", surface="shop"}', values: 1x59 0}
    alert_rule_test:
      - {alertname: RankvaneLearnerDown, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_learner_lag_seconds{job="rankvane", instance="a", surface="shop"}', values: 90x60}
      - {series: 'rankvane_learner_lag_seconds{job="rankvane", instance="b", surface="shop"}', values: 90x60}
    alert_rule_test:
      - alertname: RankvaneLearnerBehind
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, surface: shop}
            exp_annotations:
              summary: "The learner is over a minute behind on shop."

  - interval: 1m
    input_series:
      - {series: 'rankvane_learner_lag_seconds{job="rankvane", instance="a", surface="shop"}', values: 40x60}
      - {series: 'rankvane_learner_lag_seconds{job="rankvane", instance="b", surface="shop"}', values: 40x60}
    alert_rule_test:
      - {alertname: RankvaneLearnerBehind, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_archive_failing{job="rankvane", instance="a", surface="shop"}', values: 1x60}
      - {series: 'rankvane_archive_failing{job="rankvane", instance="b", surface="shop"}', values: 1x60}
    alert_rule_test:
      - alertname: RankvaneArchiveFailing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: rankvane, surface: shop}
            exp_annotations:
              summary: "The archive of shop cannot be written, so Redis is filling. `rankvane status` has the cause."

  - interval: 1m
    input_series:
      - {series: 'rankvane_archive_failing{job="rankvane", instance="a", surface="shop"}', values: 0x60}
      - {series: 'rankvane_archive_failing{job="rankvane", instance="b", surface="shop"}', values: 0x60}
    alert_rule_test:
      - {alertname: RankvaneArchiveFailing, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0+100x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0+100x60}
    alert_rule_test:
      - alertname: RankvaneNoClicks
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, surface: shop}
            exp_annotations:
              summary: "shop has had over 1,000 searches and no click in 30 minutes. Check the frontend."

  - interval: 1m
    input_series:
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0+100x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0+100x60}
      - {series: 'rankvane_clicks_total{job="rankvane", instance="a", surface="shop"}', values: 7x60}
      - {series: 'rankvane_clicks_total{job="rankvane", instance="b", surface="shop"}', values: 7x60}
    alert_rule_test:
      - alertname: RankvaneNoClicks
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, surface: shop}
            exp_annotations:
              summary: "shop has had over 1,000 searches and no click in 30 minutes. Check the frontend."

  - interval: 1m
    input_series:
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0+100x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0+100x60}
      - {series: 'rankvane_clicks_total{job="rankvane", instance="a", surface="shop"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: RankvaneNoClicks, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_decisions_total{job="rankvane", instance="a", surface="shop"}', values: 0+10x60}
      - {series: 'rankvane_decisions_total{job="rankvane", instance="b", surface="shop"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: RankvaneNoClicks, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_refused_clicks_total{job="rankvane", instance="a", cause="window_closed"}', values: 0+20x60}
      - {series: 'rankvane_clicks_total{job="rankvane", instance="a", surface="shop"}', values: 0+100x60}
    alert_rule_test:
      - alertname: RankvaneClicksRefused
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, cause: window_closed}
            exp_annotations:
              summary: "More than one click is refused as window_closed for every ten accepted."

  - interval: 1m
    input_series:
      - {series: 'rankvane_refused_clicks_total{job="rankvane", instance="a", cause="window_closed"}', values: 0+5x60}
      - {series: 'rankvane_clicks_total{job="rankvane", instance="a", surface="shop"}', values: 0+100x60}
    alert_rule_test:
      - {alertname: RankvaneClicksRefused, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_refused_clicks_total{job="rankvane", instance="a", cause="window_closed"}', values: 0+1x60}
      - {series: 'rankvane_clicks_total{job="rankvane", instance="a", surface="shop"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: RankvaneClicksRefused, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_lift_high{job="rankvane", instance="a", surface="shop"}', values: -0.01x60}
      - {series: 'rankvane_lift_high{job="rankvane", instance="b", surface="shop"}', values: -0.01x60}
    alert_rule_test:
      - alertname: RankvaneLosingToHoldout
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, surface: shop}
            exp_annotations:
              summary: "On shop, the policy gets fewer clicks than your own order, at 95% confidence."

  - interval: 1m
    input_series:
      - {series: 'rankvane_lift_high{job="rankvane", instance="a", surface="shop"}', values: 0.01x60}
      - {series: 'rankvane_lift_high{job="rankvane", instance="b", surface="shop"}', values: 0.01x60}
      - {series: 'rankvane_lift{job="rankvane", instance="a", surface="shop"}', values: -0.05x60}
      - {series: 'rankvane_lift{job="rankvane", instance="b", surface="shop"}', values: -0.05x60}
    alert_rule_test:
      - {alertname: RankvaneLosingToHoldout, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_experiment_sample_ratio_alarm{job="rankvane", instance="a", experiment="v2"}', values: 1x60}
      - {series: 'rankvane_experiment_sample_ratio_alarm{job="rankvane", instance="b", experiment="v2"}', values: 1x60}
      - {series: 'rankvane_experiment_running{job="rankvane", instance="a", experiment="v2"}', values: 1x60}
      - {series: 'rankvane_experiment_running{job="rankvane", instance="b", experiment="v2"}', values: 1x60}
    alert_rule_test:
      - alertname: RankvaneUnevenExperiment
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, experiment: v2}
            exp_annotations:
              summary: "The users of v2 are split unevenly, so it can have no winner."

  - interval: 1m
    input_series:
      - {series: 'rankvane_experiment_sample_ratio_alarm{job="rankvane", instance="a", experiment="v2"}', values: 0x60}
      - {series: 'rankvane_experiment_running{job="rankvane", instance="a", experiment="v2"}', values: 1x60}
    alert_rule_test:
      - {alertname: RankvaneUnevenExperiment, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_experiment_sample_ratio_alarm{job="rankvane", instance="a", experiment="v2"}', values: 1x60}
      - {series: 'rankvane_experiment_running{job="rankvane", instance="a", experiment="v2"}', values: 0x60}
    alert_rule_test:
      - {alertname: RankvaneUnevenExperiment, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_experiment_arm_stopped{job="rankvane", instance="a", experiment="v2", arm="new"}', values: 1x60}
      - {series: 'rankvane_experiment_arm_stopped{job="rankvane", instance="b", experiment="v2", arm="new"}', values: 1x60}
    alert_rule_test:
      - alertname: RankvaneArmStopped
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, job: rankvane, experiment: v2, arm: new}
            exp_annotations:
              summary: "The guardrail of v2 has stopped the arm new."

  - interval: 1m
    input_series:
      - {series: 'rankvane_experiment_arm_stopped{job="rankvane", instance="a", experiment="v2", arm="new"}', values: 0x60}
      - {series: 'rankvane_experiment_arm_stopped{job="rankvane", instance="b", experiment="v2", arm="new"}', values: 0x60}
    alert_rule_test:
      - {alertname: RankvaneArmStopped, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_feeds_failing{job="rankvane", instance="a"}', values: 2x60}
      - {series: 'rankvane_feeds_failing{job="rankvane", instance="b"}', values: 2x60}
    alert_rule_test:
      - alertname: RankvaneFeedsFailing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, job: rankvane}
            exp_annotations:
              summary: "A news feed cannot be read. GET /api/feeds has the error."

  - interval: 1m
    input_series:
      - {series: 'rankvane_feeds_failing{job="rankvane", instance="a"}', values: 0x50 1x9}
      - {series: 'rankvane_feeds_failing{job="rankvane", instance="b"}', values: 0x50 1x9}
    alert_rule_test:
      - {alertname: RankvaneFeedsFailing, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_archive_days_until_full{job="rankvane", instance="a"}', values: 3x60}
      - {series: 'rankvane_damaged_records{job="rankvane", instance="a", surface="shop"}', values: 0x30 1x30}
    alert_rule_test:
      - alertname: RankvaneArchiveDiskFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane}
            exp_annotations:
              summary: "The archive will fill its disk within a week. Make room, or set --archive-gb or --archive-days."
      - alertname: RankvaneDamagedRecords
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, surface: shop}
            exp_annotations:
              summary: "Records of shop could not be decoded, and were set aside. The learner's log names them."

  - interval: 1m
    input_series:
      - {series: 'rankvane_archive_days_until_full{job="rankvane", instance="a"}', values: 40x60}
      - {series: 'rankvane_damaged_records{job="rankvane", instance="a", surface="shop"}', values: 2x60}
    alert_rule_test:
      - {alertname: RankvaneArchiveDiskFilling, eval_time: 1h, exp_alerts: []}
      - {alertname: RankvaneDamagedRecords, eval_time: 1h, exp_alerts: []}

  - interval: 1m
    input_series:
      - {series: 'rankvane_click_level{job="rankvane", instance="a", surface="shop"}', values: 0.02x60}
      - {series: 'rankvane_click_level{job="rankvane", instance="a", surface="help"}', values: 0.5x60}
      - {series: 'rankvane_robot_share{job="rankvane", instance="a", surface="shop"}', values: 0.2x60}
      - {series: 'rankvane_robot_share{job="rankvane", instance="a", surface="help"}', values: 0.7x60}
    alert_rule_test:
      - alertname: RankvaneClicksCollapsed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, surface: shop}
            exp_annotations:
              summary: "Clicks on shop have stopped or collapsed, so learning is paused. Check the click tracking."
      - alertname: RankvaneMostlyRobots
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: rankvane, surface: help}
            exp_annotations:
              summary: "Over half of the searches on help are set aside as not human."

  - interval: 1m
    input_series:
      - {series: 'rankvane_click_level{job="rankvane", instance="a", surface="shop"}', values: 1x54 0x5}
      - {series: 'rankvane_robot_share{job="rankvane", instance="a", surface="shop"}', values: 0x39 0.9x20}
    alert_rule_test:
      - {alertname: RankvaneClicksCollapsed, eval_time: 1h, exp_alerts: []}
      - {alertname: RankvaneMostlyRobots, eval_time: 1h, exp_alerts: []}
