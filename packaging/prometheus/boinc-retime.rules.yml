# Alert rules for the metrics of `boinc-retime status --format prometheus`. Name this file under
# rule_files in prometheus.yml. The times suit `watch`, or an hourly `fix`.
groups:
  - name: boinc-retime
    rules:
      - alert: BoincRetimeCannotRead
        expr: boinc_retime_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "boinc-retime cannot read BOINC's files on {{ $labels.instance }}"
          description: "Run `boinc-retime status` there for the cause."

      - alert: BoincRetimeMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?boinc-retime\\.prom"} > 1800
        labels:
          severity: warning
        annotations:
          summary: "boinc-retime's metrics on {{ $labels.instance }} are over 30 minutes old"
          description: "The job that writes {{ $labels.file }} has stopped."

      # Tasks at risk are no cause for alarm while fix or watch succeeds: each puts a restart off
      # until a task needs it.
      - alert: BoincRetimeTasksUnprotected
        expr: >
          boinc_retime_tasks_at_risk > 0
          unless time() - boinc_retime_last_success_timestamp_seconds < 2 * 3600
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} BOINC tasks on {{ $labels.instance }} may be aborted"
          description: "No fix has succeeded for two hours. Run `boinc-retime fix` there."

      # A host that has never had a watcher or a schedule is judged by its limits alone.
      - alert: BoincRetimeNotProtected
        expr: >
          boinc_retime_protected == 0
          and ignoring (code, level) (
            boinc_retime_watcher_running == 1
            or boinc_retime_findings{code=~"watcher-stopped|schedule-late|schedule-too-slow"})
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "BOINC's tasks on {{ $labels.instance }} are not protected"
          description: "Run `boinc-retime status` there for the cause."

      - alert: BoincRetimeCardFailing
        expr: boinc_retime_findings{code=~"card-failing|no-kernel-image", level="error"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A card on {{ $labels.instance }} is failing its BOINC tasks"
          description: "Run `boinc-retime doctor` there for the card and the remedy."

      - alert: BoincRetimeWorkWasted
        expr: >
          boinc_retime_findings{code=~"quick-failures|tasks-failed|task-stalled|deadline-at-risk", level!="info"}
          or boinc_retime_findings{code=~"(disk|memory)-limit-exceeded|app-does-not-exit", level!="info"}
          or boinc_retime_findings{code=~"app-has-no-card|needs-more-cards", level!="info"}
          or boinc_retime_findings{code=~"card-in-(no-client|two-clients)|split-unfinished", level!="info"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "BOINC's work on {{ $labels.instance }} is being wasted: {{ $labels.code }}"
          description: "Run `boinc-retime doctor` there for the remedy."

      - alert: BoincRetimeNoRecentSuccess
        expr: time() - boinc_retime_last_success_timestamp_seconds > 26 * 3600
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "No fix has succeeded on {{ $labels.instance }} for over a day"
          description: "Check that its timer, cron job or watcher runs, and what it logs."

      - alert: BoincRetimeClientLeftStopped
        expr: >
          boinc_retime_client_running == 0
          and ignoring (code, level) boinc_retime_findings{code="run-unfinished"}
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "boinc-retime has left the BOINC client on {{ $labels.instance }} stopped"
          description: "Run `boinc-retime fix` there, which starts it or says why it cannot."

      # With these findings, no fix can be made, or boinc-retime may not see that one is needed.
      - alert: BoincRetimeHindered
        expr: >
          boinc_retime_findings{code=~"tasks-would-be-discarded|abort-on-exit|records-unreadable"}
          or boinc_retime_findings{code=~"client-not-handled|client-unreachable|cards-unknown"}
          or boinc_retime_findings{code=~"restart-blocked|check-failed|notify-failed|second-watcher"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "boinc-retime is hindered on {{ $labels.instance }}: {{ $labels.code }}"
          description: "Run `boinc-retime status` there for the remedy."

      - alert: BoincRetimeSettingUnmatched
        expr: boinc_retime_findings{code="setting-unmatched"}
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "A setting on {{ $labels.instance }} names a project or card that BOINC lacks"
          description: "Run `boinc-retime status` there to see which."

      - alert: BoincRetimeRestartsOften
        expr: increase(boinc_retime_restarts_total[6h]) > 8
        labels:
          severity: warning
        annotations:
          summary: "boinc-retime restarts the client on {{ $labels.instance }} more than hourly"
          description: "Use `watch`, or give `fix` a --horizon."

      - alert: BoincRetimeCardNotMeasured
        expr: >
          boinc_retime_card_fp32_flops{source="nominal"}
          and ignoring (source) boinc_retime_card_used == 1
          unless ignoring (card, name, source) boinc_retime_watcher_running == 1
        for: 1d
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.card }} on {{ $labels.instance }} has only its nominal speed"
          description: "That may hide a risk. Run `boinc-retime probe` there."
