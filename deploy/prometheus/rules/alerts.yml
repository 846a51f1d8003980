# `critical` is worth a page, `warning` a ticket. No alert has a class or worker label, so that one event
# is one alert. Needs recording.yml and Prometheus 2.42 or later.
#
# Texts look figures up with $own, the alert's labels as matchers. %q keeps any name a plain string.
groups:
  - name: driftwatch.alerts
    rules:
      # Where alerts link to: the runbook that the job's daemons serve. To use your own copy, give its
      # address as the path.
      - record: driftwatch:runbook:info
        expr: |
          max by (job, url) (label_replace(label_join(
            label_replace(
              topk by (job) (1, driftwatch_page_info) or on (job) group by (job) (driftwatch:up) or on () vector(1),
              "path", "docs/runbook.md", "", ""),
            "url", "/", "url", "path"), "url", "$1$2", "url", ".*/(https?://.*)|/(.*)"))

      # What the shift alerts say is recorded in this group, so that an alert and its text see the same
      # classes. Old records and old estimates say nothing about now.
      - record: driftwatch:shift_change:ratio
        expr: |
          (driftwatch:evidence_prevalence:ratio - driftwatch:expected_prevalence:ratio)
            and driftwatch:shift_detected:bool == 1
            and ignoring (class) driftwatch:current:info

      # Of two even classes, the one that rose comes first.
      - record: driftwatch:shift_size:ratio
        expr: |
          abs(driftwatch:shift_change:ratio) / clamp_min(driftwatch:expected_prevalence:ratio, 1e-6)
            + 1e-6 * sgn(driftwatch:shift_change:ratio)

      # Shares sum to 1, so the others give way to the class that moved most. One that owes most of its
      # change to that is a mirror, and is not named.
      - record: driftwatch:named_shift_size:ratio
        expr: |
          driftwatch:shift_size:ratio unless (
            driftwatch:expected_prevalence:ratio / driftwatch:shift_change:ratio
              * ignoring (class) group_left sum without (class) (
                driftwatch:shift_change:ratio / (driftwatch:expected_prevalence:ratio - 1)
                  and topk without (class) (1, driftwatch:shift_size:ratio))
            > 0.5)

      - record: driftwatch:extra_cases:per_hour
        expr: |
          3600 * driftwatch:shift_change:ratio
            * ignoring (class) group_left sum without (instance, pod) (driftwatch:worker_records:rate10m)

      # The segments whose class has shifted as the whole's has, by their cases.
      - record: driftwatch:carrying_segment:per_hour
        expr: |
          driftwatch:extra_cases:per_hour{segment!=""}
            * ignoring (segment) group_left sgn(driftwatch:shift_change:ratio{segment=""}) > 0

      # A version that gives at least 80% of the change from at most 60% of the records.
      - record: driftwatch:carrying_version:ratio
        expr: |
          driftwatch:version_prevalence:ratio and (
            (driftwatch:version_prevalence:ratio - ignoring (version) group_left driftwatch:expected_prevalence:ratio)
              * ignoring (class) group_left () (driftwatch:version_share:ratio <= 0.6)
              / ignoring (version) group_left driftwatch:shift_change:ratio
            >= 0.8)

      - alert: DriftwatchShareShifted
        expr: count without (class) (driftwatch:named_shift_size:ratio{segment=""})
        for: &shift_must_last 10m
        # A restart or a rebalance must not end the alert and page again.
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations: &shift_text
          summary: >-
            {{- define "percent" }}{{ range query (printf "round(100 * driftwatch:%s, 0.001)" .) -}}
            {{ printf "%.3g" .Value }}{{ end }}{{ end -}}

            {{- $model := printf "model=%q" $labels.model -}}
            {{- range $name, $text := $labels }}{{ if ne $name "segment" -}}
            {{ $model = printf "%s,%s=%q" $model $name $text }}{{ end }}{{ end -}}
            {{- $own := printf "%s,segment=%q" $model $labels.segment -}}
            {{- $first := "" -}}

            {{ $labels.model }}{{ with $labels.segment }} / {{ . }}{{ end }}:
            {{- range $rank, $row := query (printf "sort_desc(topk(3, driftwatch:named_shift_size:ratio{%s}))" $own) -}}
            {{- $of := printf "ratio{%s,class=%q}" $own $row.Labels.class -}}
            {{- if $rank }};{{ else }}{{ $first = $row.Labels.class }}{{ end }} {{ $row.Labels.class }} is at
            {{ template "percent" print "prevalence:" $of }}%
            ({{ template "percent" print "prevalence_lower:" $of }} to {{ template "percent" print "prevalence_upper:" $of }})
            {{- if query (printf "driftwatch:expected_prevalence:%s >= driftwatch:prevalence_lower:%[1]s
            <= driftwatch:prevalence_upper:%[1]s" $of) }}
            in the last window and {{ template "percent" print "evidence_prevalence:" $of }}% over several{{ end }},
            expected {{ template "percent" print "expected_prevalence:" $of }}%
            {{- end }}{{ if gt $value 3.0 }} ({{ $value }} classes in all){{ end }}

            {{- range query (printf "min(driftwatch_shift_start_timestamp_seconds{%s})" $own) }}, since
            {{ (toTime .Value).Format "2 January 15:04" }} UTC{{ end }}.

            {{- $class := printf "%s,class=%q" $model $first -}}
            {{- $cases := printf "driftwatch:extra_cases:per_hour{%s,class=%q}" $own $first -}}
            {{- range query (printf "abs(%s) >= 1" $cases) }} About {{ printf "%.2g" .Value | humanize }}
            {{ if query (print $cases "> 0") }}more{{ else }}fewer{{ end }} cases of {{ $first }} an hour.{{ end }}

            {{- if not $labels.segment -}}
            {{- $carriers := printf "driftwatch:carrying_segment:per_hour{%s}" $class -}}
            {{- with query (printf "sort_desc(topk(3, %s))" $carriers) }} Carried by
            {{- range $rank, $row := . -}}
            {{- $of := printf "ratio{%s,segment=%q}" $class $row.Labels.segment -}}
            {{- if $rank }},{{ end }} {{ $row.Labels.segment }} ({{ template "percent" print "evidence_prevalence:" $of }}%,
            expected {{ template "percent" print "expected_prevalence:" $of }}%)
            {{- end }}{{ range query (printf "count(%s) - 3 > 0" $carriers) }} and {{ .Value }} more{{ end }}.{{ end -}}
            {{- range query (printf "topk(1, driftwatch:carrying_version:ratio{%s})" $class) }} It comes from version
            {{ .Labels.version }}, at
            {{ template "percent" printf "version_prevalence:ratio{%s,version=%q}" $class .Labels.version }}%.{{ end -}}
            {{- end }}

            {{- if query (printf "min(driftwatch_shift_from_first_window{%s}) == 1" $own) }} It has been so from the
            first window, so suspect the reference.{{ end }}
            {{- if query (printf "driftwatch_shift_rests_on_labels{%s,class=%q} == 1" $own $first) }} This rests on
            labels.
            {{- else if query (printf "driftwatch:misfit_detected:bool{%s} == 1" $own) }} The estimate is unreliable: the
            predictions fit no mix of the reference's classes.{{ end }}
          description: >-
            The estimated true share is further from what is expected than the tolerance, and than chance explains.
            If this is the new normal, run driftwatch accept.
          page_url: &page >-
            {{- $model := printf "model=%q" $labels.model -}}
            {{- range $name, $text := $labels }}{{ if not (match "^(__name__|segment|version|reason)$" $name) -}}
            {{ $model = printf "%s,%s=%q" $model $name $text }}{{ end }}{{ end -}}
            {{- range query (printf "topk(1, driftwatch:page:info{%s})" $model) -}}
            {{ .Labels.url }}/#model={{ urlquery $labels.model }}{{ with $labels.segment }}&segment={{ urlquery . }}{{ end }}
            {{- end }}
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#share-shifted'

      # Follows the rule above in one group, so that it sees that alert in the round in which it fires.
      - alert: DriftwatchSegmentShareShifted
        expr: |
          count without (class) (driftwatch:named_shift_size:ratio{segment!=""})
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
          and driftwatch:current:info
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
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#estimate-unreliable'

      # A small canary may miss a window, and a slow model may close none for minutes.
      - alert: DriftwatchVersionUnknown
        expr: |
          count without (instance, pod) (
            driftwatch_version_known == 0
              and (driftwatch_version_share_ratio > 0 or increase(driftwatch_version_records_total[3m]) > 0))
            and ignoring (version) driftwatch:current:info
        for: 10m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }}: version {{ $labels.version }} has no reference."
          description: Its records are left out of the estimate, so a shift in them would go unseen.
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#version-unknown'

      - alert: DriftwatchModelBlind
        expr: |
          sum without (instance, pod) (driftwatch_window_blind{segment=""} * driftwatch:worker_weight:ratio) > 0.5
            and driftwatch:current:info
        for: 10m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} is not being judged: most of its records are of a version with no reference."
          description: No shift can be seen until that version has one.
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#version-unknown'

      - alert: DriftwatchTooWild
        expr: |
          count without (class) (
            sum without (instance, pod) (
              driftwatch_too_wild{segment=""} * ignoring (class) group_left driftwatch:worker_weight:ratio) > 0.5)
            and driftwatch:current:info
        for: 1h
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }}: {{ $value }} of its classes swing too wildly to watch."
          description: An incident can hide in their ordinary swings.
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#too-wild'

      - alert: DriftwatchLabelsUnusable
        # A worker reads the other workers' labels too, so labels match nothing only if all say so.
        expr: |
          count without (instance, pod) (driftwatch_labels_problem{reason!="unmatched"} == 1)
          or min without (instance, pod) (
            driftwatch_labels_problem{reason="unmatched"}
              and ignoring (reason, segment) driftwatch_last_window_timestamp_seconds{segment=""}) == 1
        for: 1h
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.model }}: {{ if eq $labels.reason "overdue" }}labels showed a shift and then stopped, so it may
            go on unseen{{ else }}its labels cannot be used as they come ({{ $labels.reason }}){{ end }}.
          description: The estimate rests on the scores alone, or on too few labels. The page says more.
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#labels-unusable'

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
          # The runbook may be down with the daemon.
          description: >-
            A shift would go unseen. Read the daemon's log, where exit code 2 is a bad config or input; then
            Prometheus's targets page. On the same state directory it continues where it stopped.
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#daemon-down'

      - alert: DriftwatchSourceDown
        expr: count without (instance, pod) (min_over_time(driftwatch_source_up[90s]) == 0 and driftwatch_source_up)
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Source {{ $labels.source }} cannot be read.
          description: A shift in its records would go unseen. The daemon keeps trying; its page and log give the error.
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#source-down'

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
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#estimate-stale'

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
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#falling-behind'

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
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#falling-behind'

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
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#records-dropped'

      - alert: DriftwatchRecordsLate
        expr: |
          (sum without (instance, pod) (increase(driftwatch_late_records_total[30m])) >= 10)
            / driftwatch:records_accepted:increase30m
            > 0.05
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.model }}: {{ humanizePercentage $value }} of the last 30 minutes' records came after their
            window had closed.
          description: They are reported apart and are not judged, so a shift in them would go unseen.
          page_url: *page
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#records-late'

      - alert: DriftwatchRecordsLost
        expr: sum without (instance, pod) (increase(driftwatch_source_lost_records_total[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Source {{ $labels.source }} discarded about {{ printf "%.0f" $value }} records before they were read.
          description: They were trimmed or lost to retention, and reached no report.
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#records-lost'

      - alert: DriftwatchCheckpointFailing
        expr: count without (instance, pod) (driftwatch_last_checkpoint_successful == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: State cannot be saved by {{ $value }} of the daemons of job {{ $labels.job }}.
          description: A restart would go back to the last saved state.
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#checkpoint-failing'

      - alert: DriftwatchReloadFailed
        expr: count without (instance, pod) (driftwatch_config_last_reload_successful == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The new config was refused by {{ $value }} of the daemons of job {{ $labels.job }}.
          description: The old config is still running, but a restart would fail.
          runbook_url: '{{ range printf "driftwatch:runbook:info{job=%q}" $labels.job | query }}{{ .Labels.url }}{{ end }}#reload-failed'
