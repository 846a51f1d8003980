# `critical` is worth a page, `warning` a ticket. No alert has a class or worker label, so that one event
# is one alert. Needs recording.yml and Prometheus 2.42 or later.
#
# Texts look figures up with $own, the alert's labels as matchers. %q keeps any name a plain string.
groups:
  - name: driftwatch.alerts
    rules:
      # How far each shifted class is from its baseline, in tolerances. Alerts name the furthest first;
      # of two classes that mirror each other, the one that rose. Recorded in this group so that an alert
      # and its text see the same classes.
      - record: driftwatch:shift_size:tolerances
        expr: |
          (
            abs(driftwatch:evidence_prevalence:ratio - driftwatch:baseline_prevalence:ratio)
              / clamp_min(driftwatch:tolerance:ratio, 1e-6)
            + 0.001 * (driftwatch:evidence_prevalence:ratio > bool driftwatch:baseline_prevalence:ratio)
          )
          and driftwatch:shift_detected:bool == 1

      # The streams that are shifted now, by their number of shifted classes. Old records and old
      # estimates say nothing about now.
      - record: driftwatch:shifted_classes:count
        expr: |
          count without (class) (driftwatch:shift_size:tolerances)
            unless ignoring (segment) (driftwatch:catching_up:bool == 1 or driftwatch:stale:bool == 1)

      - alert: DriftwatchShareShifted
        expr: sum without () (driftwatch:shifted_classes:count{segment=""})
        for: &shift_must_last 10m
        # A restart or a rebalance must not end the alert and page again.
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations: &shift_text
          summary: >-
            {{- $own := printf "segment=%q" $labels.segment -}}
            {{- range $name, $text := $labels }}{{ $own = printf "%s,%s=%q" $own $name $text }}{{ end -}}
            {{ $labels.model }}{{ with $labels.segment }} / {{ . }}{{ end }}:
            {{- range $rank, $row := query (printf "sort_desc(topk(3, driftwatch:shift_size:tolerances{%s}))" $own) -}}
            {{- $percent := "round(100 * driftwatch:%s_prevalence:ratio{%s,class=%q}, 0.001)" -}}
            {{- if $rank }};{{ end }} {{ $row.Labels.class }} is at
            {{ range query (printf $percent "evidence" $own $row.Labels.class) }}{{ printf "%.3g" .Value }}{{ end }}%, baseline
            {{ range query (printf $percent "baseline" $own $row.Labels.class) }}{{ printf "%.3g" .Value }}{{ end }}%
            {{- end }}{{ if gt $value 3.0 }} ({{ $value }} classes in all){{ end }}.
            {{- if query (printf "driftwatch:misfit_detected:bool{%s} == 1" $own) }} The estimate is unreliable: the
            predictions fit no mix of the reference's classes.{{ end }}
          description: >-
            The estimated true share is further from the baseline than the tolerance, and than chance explains.
            Shares are over the windows that the alert rests on.
          runbook_url: docs/runbook.md#share-shifted

      # Follows the rule above in one group, so that it sees that alert in the round in which it fires.
      - alert: DriftwatchSegmentShareShifted
        expr: |
          sum without () (driftwatch:shifted_classes:count{segment!=""})
            unless ignoring (segment, alertname, alertstate, severity)
            ALERTS{alertname="DriftwatchShareShifted", alertstate="firing"}
        for: *shift_must_last
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations: *shift_text

      # A segment speaks only when the whole fits, and a shift alert already says that it is unreliable.
      - alert: DriftwatchEstimateUnreliable
        expr: |
          (
            driftwatch:misfit_detected:bool{segment=""} == 1
            or driftwatch:misfit_detected:bool == 1
              unless ignoring (segment) driftwatch:misfit_detected:bool{segment=""} == 1
          )
          unless ignoring (segment) (driftwatch:catching_up:bool == 1 or driftwatch:stale:bool == 1)
          unless ignoring (alertname, alertstate, severity)
            ALERTS{alertname=~"Driftwatch(Segment)?ShareShifted", alertstate="firing"}
        for: 30m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.model }}{{ with $labels.segment }} / {{ . }}{{ end }}: the estimate is unreliable.
            The predictions fit no mix of the reference's classes.
          description: The model or its inputs have changed since the reference was made.
          runbook_url: docs/runbook.md#estimate-unreliable

      # One good scrape a minute does not hide a crash loop. The range is over the scrapes themselves: from
      # Prometheus 3 on, a minute of a recorded series may hold one sample.
      - alert: DriftwatchDown
        expr: |
          count without (instance, pod) (min_over_time(up[90s]) == 0 and driftwatch:up)
          or 0 * absent(driftwatch:up)
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ if $value }}Prometheus cannot scrape {{ $value }} of the daemons of job {{ $labels.job }}.
            {{- else }}Prometheus has no driftwatch target.{{ end }}
          description: A shift would go unseen.
          runbook_url: docs/runbook.md#daemon-down

      - alert: DriftwatchSourceDown
        expr: count without (instance, pod) (min_over_time(driftwatch_source_up[90s]) == 0 and driftwatch_source_up)
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Source {{ $labels.source }} cannot be read.
          description: A shift in its records would go unseen. The daemon keeps trying; its page and log give the error.
          runbook_url: docs/runbook.md#source-down

      - alert: DriftwatchEstimateStale
        expr: |
          (time() - driftwatch:waiting_since:timestamp_seconds and driftwatch:stale:bool == 1)
            unless ignoring (model, source, alertname, alertstate, severity)
            ALERTS{alertname="DriftwatchSourceDown", alertstate="firing"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }}: no window has closed for {{ humanizeDuration $value }}."
          description: No usable records are arriving, so a shift would go unseen.
          runbook_url: docs/runbook.md#estimate-stale

      # A backlog that shrinks is a daemon catching up, which pages nobody.
      - alert: DriftwatchFallingBehind
        expr: |
          sum without (instance, pod) (
            driftwatch_source_lag_records
              and driftwatch_source_behind == 1
              and deriv(driftwatch_source_lag_records[15m]) >= 0)
          unless ignoring (alertname, alertstate, severity) ALERTS{alertname="DriftwatchSourceDown", alertstate="firing"}
        for: 30m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Source {{ $labels.source }} is {{ humanize $value }} records behind and not catching up.
          description: Shift alerts are held back until the backlog is read.
          runbook_url: docs/runbook.md#falling-behind

      # Also where backlogs recur so often that a shift never has time to become an alert.
      - alert: DriftwatchFallingBehind
        expr: |
          (max_over_time(driftwatch:catching_up:bool[15m]) == 1 and driftwatch:catching_up:bool)
            unless ignoring (model, source, alertname, alertstate, severity)
            ALERTS{alertname=~"Driftwatch(FallingBehind|SourceDown)", severity="critical", alertstate="firing"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }}: still catching up on old records after an hour."
          description: Shift alerts are held back while there is a backlog, or records are older than max_event_age.
          runbook_url: docs/runbook.md#falling-behind

      # The floor of 10 keeps one bad record in a quiet hour from being most of the traffic.
      - alert: DriftwatchRecordsDropped
        expr: |
          (sum without (reason) (driftwatch:records_dropped:increase30m) >= 10)
            / (sum without (reason) (driftwatch:records_dropped:increase30m) + driftwatch:records_accepted:increase30m)
            > 0.05
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{- $own := printf "model=%q" $labels.model -}}
            {{- range $name, $text := $labels }}{{ $own = printf "%s,%s=%q" $own $name $text }}{{ end -}}
            {{ or $labels.model "Before routing to a model" }}: {{ humanizePercentage $value }} of records were
            dropped in the last 30 minutes
            {{- range query (printf "topk(1, driftwatch:records_dropped:increase30m{%s})" $own) }}, most as
            {{ .Labels.reason }}{{ end }}.
          description: The estimate covers only the records that remain, and may be biased.
          runbook_url: docs/runbook.md#records-dropped

      - alert: DriftwatchRecordsLost
        expr: sum without (instance, pod) (increase(driftwatch_source_lost_records_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Source {{ $labels.source }} discarded about {{ printf "%.0f" $value }} records before they were read.
          description: They were trimmed or lost to retention, and reached no report.
          runbook_url: docs/runbook.md#records-lost

      - alert: DriftwatchCheckpointFailing
        expr: count without (instance, pod) (driftwatch_last_checkpoint_successful == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: State cannot be saved by {{ $value }} of the daemons of job {{ $labels.job }}.
          description: A restart would go back to the last saved state.
          runbook_url: docs/runbook.md#checkpoint-failing

      - alert: DriftwatchReloadFailed
        expr: count without (instance, pod) (driftwatch_config_last_reload_successful == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The new config was refused by {{ $value }} of the daemons of job {{ $labels.job }}.
          description: The old config is still running, but a restart would fail.
          runbook_url: docs/runbook.md#reload-failed
