# For `promtool test rules`. Time starts at 0, and each case has hosts that must stay quiet.
rule_files:
  - ../../packaging/prometheus/boinc-retime.rules.yml
evaluation_interval: 5m

tests:
  - interval: 5m
    input_series:
      - series: 'boinc_retime_up{instance="bad", data_dir="/d"}'
        values: 0x6
      - series: 'boinc_retime_up{instance="blip", data_dir="/d"}'
        values: 1x5 0
    alert_rule_test:
      - eval_time: 30m
        alertname: BoincRetimeCannotRead
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, data_dir: /d}
            exp_annotations:
              summary: "boinc-retime cannot read BOINC's files on bad"
              description: "Run `boinc-retime status` there for the cause."

  - interval: 5m
    input_series:
      - series: 'node_textfile_mtime_seconds{instance="bad", file="/t/boinc-retime.prom"}'
        values: 0x12
      - series: 'node_textfile_mtime_seconds{instance="bad", file="/t/apt.prom"}'
        values: 0x12
      - series: 'node_textfile_mtime_seconds{instance="good", file="/t/boinc-retime.prom"}'
        values: 0+300x12
    alert_rule_test:
      - eval_time: 1h
        alertname: BoincRetimeMetricsStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, file: /t/boinc-retime.prom}
            exp_annotations:
              summary: "boinc-retime's metrics on bad are over 30 minutes old"
              description: "The job that writes /t/boinc-retime.prom has stopped."

  - interval: 5m
    input_series:
      - series: 'boinc_retime_tasks_at_risk{instance="bad", data_dir="/d"}'
        values: 8x360
      - series: 'boinc_retime_last_success_timestamp_seconds{instance="bad", data_dir="/d"}'
        values: 0x360
      - series: 'boinc_retime_tasks_at_risk{instance="watched", data_dir="/d"}'
        values: 8x360
      - series: 'boinc_retime_last_success_timestamp_seconds{instance="watched", data_dir="/d"}'
        values: 0+300x360
      - series: 'boinc_retime_tasks_at_risk{instance="records-unreadable", data_dir="/d"}'
        values: 2x360
      - series: 'boinc_retime_tasks_at_risk{instance="safe", data_dir="/d"}'
        values: 0x360
    alert_rule_test:
      - eval_time: 3h
        alertname: BoincRetimeTasksUnprotected
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, data_dir: /d}
            exp_annotations:
              summary: "8 BOINC tasks on bad may be aborted"
              description: "No fix has succeeded for two hours. Run `boinc-retime fix` there."
          - exp_labels: {severity: critical, instance: records-unreadable, data_dir: /d}
            exp_annotations:
              summary: "2 BOINC tasks on records-unreadable may be aborted"
              description: "No fix has succeeded for two hours. Run `boinc-retime fix` there."
      - eval_time: 25h
        alertname: BoincRetimeNoRecentSuccess
      - eval_time: 30h
        alertname: BoincRetimeNoRecentSuccess
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, data_dir: /d}
            exp_annotations:
              summary: "No fix has succeeded on bad for over a day"
              description: "Check that its timer, cron job or watcher runs, and what it logs."

  - interval: 5m
    input_series:
      - series: 'boinc_retime_client_running{instance="bad", data_dir="/d"}'
        values: 0x4
      - series: 'boinc_retime_findings{instance="bad", data_dir="/d", code="run-unfinished", level="warning"}'
        values: 1x4
      - series: 'boinc_retime_client_running{instance="bad", data_dir="/stopped-by-its-user"}'
        values: 0x4
      - series: 'boinc_retime_client_running{instance="draining", data_dir="/d"}'
        values: 1x4
      - series: 'boinc_retime_findings{instance="draining", data_dir="/d", code="run-unfinished", level="warning"}'
        values: 1x4
    alert_rule_test:
      - eval_time: 20m
        alertname: BoincRetimeClientLeftStopped
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, data_dir: /d}
            exp_annotations:
              summary: "boinc-retime has left the BOINC client on bad stopped"
              description: "Run `boinc-retime fix` there, which starts it or says why it cannot."

  - interval: 5m
    input_series:
      - series: 'boinc_retime_findings{instance="a", data_dir="/d", code="records-unreadable", level="info"}'
        values: 1x24
      - series: 'boinc_retime_findings{instance="b", data_dir="/d", code="client-not-handled", level="warning"}'
        values: 1x24
      - series: 'boinc_retime_findings{instance="c", data_dir="/d", code="setting-unmatched", level="warning"}'
        values: 1x24
      - series: 'boinc_retime_findings{instance="good", data_dir="/d", code="estimate-off", level="warning"}'
        values: 1x24
    alert_rule_test:
      - eval_time: 2h
        alertname: BoincRetimeHindered
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, data_dir: /d, code: records-unreadable, level: info}
            exp_annotations:
              summary: "boinc-retime is hindered on a: records-unreadable"
              description: "Run `boinc-retime status` there for the remedy."
          - exp_labels: {severity: warning, instance: b, data_dir: /d, code: client-not-handled, level: warning}
            exp_annotations:
              summary: "boinc-retime is hindered on b: client-not-handled"
              description: "Run `boinc-retime status` there for the remedy."
      - eval_time: 2h
        alertname: BoincRetimeSettingUnmatched
        exp_alerts:
          - exp_labels: {severity: info, instance: c, data_dir: /d, code: setting-unmatched, level: warning}
            exp_annotations:
              summary: "A setting on c names a project or card that BOINC lacks"
              description: "Run `boinc-retime status` there to see which."

  - interval: 30m
    input_series:
      - series: 'boinc_retime_restarts_total{instance="bad", data_dir="/d"}'
        values: 0+1x12
      - series: 'boinc_retime_restarts_total{instance="hourly", data_dir="/d"}'
        values: 900+0.5x12
    alert_rule_test:
      - eval_time: 6h
        alertname: BoincRetimeRestartsOften
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, data_dir: /d}
            exp_annotations:
              summary: "boinc-retime restarts the client on bad more than hourly"
              description: "Use `watch`, or give `fix` a --horizon."

  - interval: 5m
    input_series:
      - series: 'boinc_retime_card_fp32_flops{instance="a", data_dir="/d", card="nvidia:0", name="X", source="measured"}'
        values: 1x300
      - series: 'boinc_retime_card_used{instance="a", data_dir="/d", card="nvidia:0", name="X"}'
        values: 1x300
      - series: 'boinc_retime_card_fp32_flops{instance="a", data_dir="/d", card="nvidia:1", name="X", source="nominal"}'
        values: 1x300
      - series: 'boinc_retime_card_used{instance="a", data_dir="/d", card="nvidia:1", name="X"}'
        values: 1x300
      - series: 'boinc_retime_card_fp32_flops{instance="a", data_dir="/d", card="nvidia:2", name="X", source="nominal"}'
        values: 1x300
      - series: 'boinc_retime_card_used{instance="a", data_dir="/d", card="nvidia:2", name="X"}'
        values: 0x300
    alert_rule_test:
      - eval_time: 25h
        alertname: BoincRetimeCardNotMeasured
        exp_alerts:
          - exp_labels: {severity: info, instance: a, data_dir: /d, card: "nvidia:1", name: X, source: nominal}
            exp_annotations:
              summary: "nvidia:1 on a has only its nominal speed"
              description: "That may hide a risk. Run `boinc-retime probe` there."

  - interval: 5m
    input_series:
      - series: 'boinc_retime_protected{instance="watched", data_dir="/d"}'
        values: 1x6
      - series: 'boinc_retime_watcher_running{instance="watched", data_dir="/d"}'
        values: 1x6
      - series: 'boinc_retime_protected{instance="never-watched", data_dir="/d"}'
        values: 0x6
      - series: 'boinc_retime_watcher_running{instance="never-watched", data_dir="/d"}'
        values: 0x6
      - series: 'boinc_retime_protected{instance="blocked", data_dir="/d"}'
        values: 0x6
      - series: 'boinc_retime_watcher_running{instance="blocked", data_dir="/d"}'
        values: 1x6
      - series: 'boinc_retime_protected{instance="dead", data_dir="/d"}'
        values: 0x6
      - series: 'boinc_retime_watcher_running{instance="dead", data_dir="/d"}'
        values: 0x6
      - series: 'boinc_retime_findings{instance="dead", data_dir="/d", code="watcher-stopped", level="warning"}'
        values: 1x6
    alert_rule_test:
      - eval_time: 30m
        alertname: BoincRetimeNotProtected
        exp_alerts:
          - exp_labels: {severity: critical, instance: blocked, data_dir: /d}
            exp_annotations:
              summary: "BOINC's tasks on blocked are not protected"
              description: "Run `boinc-retime status` there for the cause."
          - exp_labels: {severity: critical, instance: dead, data_dir: /d}
            exp_annotations:
              summary: "BOINC's tasks on dead are not protected"
              description: "Run `boinc-retime status` there for the cause."

  - interval: 5m
    input_series:
      - series: 'boinc_retime_findings{instance="bad", data_dir="/d", code="card-failing", level="error"}'
        values: 1x20
      - series: 'boinc_retime_findings{instance="has-a-rule", data_dir="/d", code="card-failing", level="info"}'
        values: 1x20
      - series: 'boinc_retime_findings{instance="stuck", data_dir="/d", code="task-stalled", level="warning"}'
        values: 1x20
      - series: 'boinc_retime_findings{instance="no-gpu", data_dir="/d", code="app-has-no-card", level="warning"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 90m
        alertname: BoincRetimeCardFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, data_dir: /d, code: card-failing, level: error}
            exp_annotations:
              summary: "A card on bad is failing its BOINC tasks"
              description: "Run `boinc-retime doctor` there for the card and the remedy."
      - eval_time: 90m
        alertname: BoincRetimeWorkWasted
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck, data_dir: /d, code: task-stalled, level: warning}
            exp_annotations:
              summary: "BOINC's work on stuck is being wasted: task-stalled"
              description: "Run `boinc-retime doctor` there for the remedy."
          - exp_labels: {severity: warning, instance: no-gpu, data_dir: /d, code: app-has-no-card, level: warning}
            exp_annotations:
              summary: "BOINC's work on no-gpu is being wasted: app-has-no-card"
              description: "Run `boinc-retime doctor` there for the remedy."
