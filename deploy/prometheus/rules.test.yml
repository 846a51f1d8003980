# promtool test rules deploy/prometheus/rules.test.yml
#
# Each alert, with its text. tests/deploy/test_rules.py makes the cases that need many series.
rule_files: [rules/recording.yml, rules/alerts.yml]
group_eval_order: [driftwatch.merge, driftwatch.health, driftwatch.alerts]
evaluation_interval: 1m

tests:
  - name: a shift pages after ten minutes
    interval: 1m
    input_series:
      - {series: 'driftwatch_last_window_timestamp_seconds{model="flights"}', values: 0+60x20}
      - {series: 'driftwatch_window_records{model="flights"}', values: 1000x20}
      - {series: 'driftwatch_windows_total{model="flights"}', values: 0+1x20}
      - {series: 'driftwatch_windowed_records_total{model="flights"}', values: 0+1000x20}
      - {series: 'driftwatch_records_total{model="flights"}', values: 0+1000x20}
      - {series: 'driftwatch_page_info{url="https://dw.example.com"}', values: 1x20}
      - {series: 'driftwatch_shift_start_timestamp_seconds{model="flights"}', values: _x5 240x15}
      - {series: 'driftwatch_prevalence_ratio{model="flights", class="very_late"}', values: 0.07x4 0.4912x15}
      - {series: 'driftwatch_prevalence_lower_ratio{model="flights", class="very_late"}', values: 0.05x4 0.44x15}
      - {series: 'driftwatch_prevalence_upper_ratio{model="flights", class="very_late"}', values: 0.09x4 0.54x15}
      - {series: 'driftwatch_shift_detected{model="flights", class="very_late"}', values: 0x4 1x15}
      - {series: 'driftwatch_evidence_prevalence_ratio{model="flights", class="very_late"}', values: 0.07x4 0.4912x15}
      - {series: 'driftwatch_expected_prevalence_ratio{model="flights", class="very_late"}', values: 0.07x20}
      - {series: 'driftwatch_tolerance_ratio{model="flights", class="very_late"}', values: 0.02x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: DriftwatchShareShifted}
      - eval_time: 15m
        alertname: DriftwatchShareShifted
        exp_alerts:
          - exp_labels: {model: flights, severity: critical}
            exp_annotations:
              summary: >-
                flights: very_late is at 49.1% (44 to 54), expected 7%, since 1 January 00:04 UTC.
                About 25k more cases of very_late an hour.
              description: >-
                The estimated true share is further from what is expected than the tolerance, and than chance explains.
                If this is the new normal, run driftwatch accept.
              page_url: https://dw.example.com/#model=flights
              runbook_url: https://dw.example.com/docs/runbook.md#share-shifted

  - name: misfit in the whole and its segment is one warning
    interval: 1m
    input_series:
      - {series: 'driftwatch_last_window_timestamp_seconds{model="m"}', values: 0+60x40}
      - {series: 'driftwatch_last_window_timestamp_seconds{model="m", segment="eu"}', values: 0+60x40}
      - {series: 'driftwatch_window_records{model="m"}', values: 1000x40}
      - {series: 'driftwatch_window_records{model="m", segment="eu"}', values: 1000x40}
      - {series: 'driftwatch_misfit_detected{model="m"}', values: 1x40}
      - {series: 'driftwatch_misfit_detected{model="m", segment="eu"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: DriftwatchEstimateUnreliable}
      - eval_time: 30m
        alertname: DriftwatchEstimateUnreliable
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: "m: the estimate is unreliable. The predictions fit no mix of the reference's classes."
              description: The model or its inputs have changed since the reference was made.
              page_url: ""
              runbook_url: docs/runbook.md#estimate-unreliable

  - name: a model that never closes a window goes stale, even across a restart
    interval: 1m
    input_series:
      - {series: 'driftwatch_catching_up{model="m", instance="old"}', values: 0x30 stale}
      - {series: 'driftwatch_stale_after_seconds{model="m", instance="old"}', values: 3600x30 stale}
      - {series: 'driftwatch_catching_up{model="m", instance="new"}', values: _x40 0x40}
      - {series: 'driftwatch_stale_after_seconds{model="m", instance="new"}', values: _x40 3600x40}
    alert_rule_test:
      - {eval_time: 72m, alertname: DriftwatchEstimateStale}
      - eval_time: 73m
        alertname: DriftwatchEstimateStale
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations:
              summary: "m: no window has closed for 1h 13m 0s."
              description: No usable records are arriving, so a shift would go unseen.
              page_url: ""
              runbook_url: docs/runbook.md#estimate-stale

  - name: a source that is down pages once, and not again as stale or behind
    interval: 1m
    input_series:
      - {series: 'driftwatch_source_up{source="kafka", instance="a"}', values: 0x90}
      - {series: 'driftwatch_source_up{source="kafka", instance="b"}', values: 0x90}
      - {series: 'driftwatch_source_behind{source="kafka", instance="a"}', values: 1x90}
      - {series: 'driftwatch_source_lag_records{source="kafka", instance="a"}', values: 9000x90}
      - {series: 'driftwatch_catching_up{model="m", instance="a"}', values: 1x90}
      - {series: 'driftwatch_stale_after_seconds{model="m", instance="a"}', values: 600x90}
      - {series: 'driftwatch_last_window_timestamp_seconds{model="m", instance="a"}', values: 0x90}
    alert_rule_test:
      - {eval_time: 4m, alertname: DriftwatchSourceDown}
      - {eval_time: 90m, alertname: DriftwatchEstimateStale}
      - {eval_time: 90m, alertname: DriftwatchFallingBehind}
      - eval_time: 5m
        alertname: DriftwatchSourceDown
        exp_alerts:
          - exp_labels: {source: kafka, severity: critical}
            exp_annotations:
              summary: Source kafka cannot be read.
              description: A shift in its records would go unseen. The daemon keeps trying; its page and log give the error.
              runbook_url: docs/runbook.md#source-down

  - name: a growing backlog pages; a shrinking one only warns, after an hour
    interval: 1m
    input_series:
      - {series: 'driftwatch_page_info{job="growing", url="http://a"}', values: 1x70}
      - {series: 'driftwatch_page_info{job="shrinking", url="http://b"}', values: 1x70}
      - {series: 'driftwatch_records_total{model="m", job="shrinking"}', values: 0+1000x70}
      - {series: 'driftwatch_source_behind{source="s", job="growing"}', values: 1x70}
      - {series: 'driftwatch_source_lag_records{source="s", job="growing"}', values: 10000+1000x70}
      - {series: 'driftwatch_catching_up{model="m", job="growing"}', values: 1x70}
      - {series: 'driftwatch_source_behind{source="s", job="shrinking"}', values: 1x70}
      - {series: 'driftwatch_source_lag_records{source="s", job="shrinking"}', values: 900000-1000x70}
      - {series: 'driftwatch_catching_up{model="m", job="shrinking"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 30m, alertname: DriftwatchFallingBehind}
      - eval_time: 60m
        alertname: DriftwatchFallingBehind
        exp_alerts:
          - exp_labels: {source: s, job: growing, severity: critical}
            exp_annotations:
              summary: Source s is 70k records behind and not catching up.
              description: Shift alerts are held back until the backlog is read.
              runbook_url: http://a/docs/runbook.md#falling-behind
          - exp_labels: {model: m, job: shrinking, severity: warning}
            exp_annotations:
              summary: "m: still catching up on old records after an hour."
              description: Shift alerts are held back while there is a backlog, or records are older than max_event_age.
              page_url: http://b/#model=m
              runbook_url: http://b/docs/runbook.md#falling-behind

  - name: dropped records count when they are many, and a fault
    interval: 1m
    input_series:
      - {series: 'driftwatch_records_total{model="half"}', values: 0+100x40}
      - {series: 'driftwatch_records_dropped_total{model="half", reason="invalid"}', values: 0+90x40}
      - {series: 'driftwatch_records_dropped_total{model="half", reason="late"}', values: 0+10x40}
      - {series: 'driftwatch_records_total{model="quiet"}', values: 0x40}
      - {series: 'driftwatch_records_dropped_total{model="quiet", reason="invalid"}', values: 0x20 1x20}
      - {series: 'driftwatch_records_total{model="busy"}', values: 0+200x40}
      - {series: 'driftwatch_records_dropped_total{model="busy", reason="invalid"}', values: 0+1x40}
      - {series: 'driftwatch_records_dropped_total{reason="other_model"}', values: 0+5000x40}
      - {series: 'driftwatch_records_dropped_total{reason="garbage"}', values: 0+100x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: DriftwatchRecordsDropped
        exp_alerts:
          - exp_labels: {model: half, severity: warning}
            exp_annotations:
              summary: "half: 50% of records were dropped in the last 30 minutes, most as invalid."
              description: &biased The estimate covers only the records that remain, and may be biased.
              page_url: ""
              runbook_url: docs/runbook.md#records-dropped
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Before routing to a model: 25% of records were dropped in the last 30 minutes, most as garbage."
              description: *biased
              page_url: ""
              runbook_url: docs/runbook.md#records-dropped

  - name: much lateness is a ticket, and a little is not
    interval: 1m
    input_series:
      - {series: 'driftwatch_records_total{model="much"}', values: 0+1000x40}
      - {series: 'driftwatch_late_records_total{model="much"}', values: 0+200x40}
      - {series: 'driftwatch_records_total{model="little"}', values: 0+1000x40}
      - {series: 'driftwatch_late_records_total{model="little"}', values: 0+20x40}
      - {series: 'driftwatch_records_total{model="quiet"}', values: 0x20 3x20}
      - {series: 'driftwatch_late_records_total{model="quiet"}', values: 0x20 3x20}
    alert_rule_test:
      - eval_time: 40m
        alertname: DriftwatchRecordsLate
        exp_alerts:
          - exp_labels: {model: much, severity: warning}
            exp_annotations:
              summary: "much: 20% of the last 30 minutes' records came after their window had closed."
              description: They are reported apart and are not judged, so a shift in them would go unseen.
              page_url: ""
              runbook_url: docs/runbook.md#records-late

  - name: records lost to retention
    interval: 1m
    input_series:
      - {series: 'driftwatch_source_lost_records_total{source="s"}', values: 0x35 400x40}
    alert_rule_test:
      - {eval_time: 35m, alertname: DriftwatchRecordsLost}
      - {eval_time: 70m, alertname: DriftwatchRecordsLost}
      - eval_time: 40m
        alertname: DriftwatchRecordsLost
        exp_alerts:
          - exp_labels: {source: s, severity: warning}
            exp_annotations:
              summary: Source s discarded about 400 records before they were read.
              description: They were trimmed or lost to retention, and reached no report.
              runbook_url: docs/runbook.md#records-lost

  - name: failing checkpoints and a refused config
    interval: 1m
    input_series:
      - {series: 'driftwatch_page_info{job="j", instance="a", url="http://a"}', values: 1x10}
      - {series: 'driftwatch_last_checkpoint_successful{job="j", instance="a"}', values: 0x10}
      - {series: 'driftwatch_last_checkpoint_successful{job="j", instance="b"}', values: 1x10}
      - {series: 'driftwatch_config_last_reload_successful{job="j", instance="a"}', values: 0x10}
      - {series: 'driftwatch_config_last_reload_successful{job="j", instance="b"}', values: 0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: DriftwatchCheckpointFailing
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: State cannot be saved by 1 of the daemons of job j.
              description: A restart would go back to the last saved state.
              runbook_url: http://a/docs/runbook.md#checkpoint-failing
      - eval_time: 10m
        alertname: DriftwatchReloadFailed
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations:
              summary: The new config was refused by 2 of the daemons of job j.
              description: The old config is still running, but a restart would fail.
              runbook_url: http://a/docs/runbook.md#reload-failed

  - name: a daemon that is down or in a crash loop pages; a restart, or another job, does not
    interval: 15s
    input_series:
      - {series: 'up{job="driftwatch-restarted", instance="a"}', values: 1x4 0x8 1x40}
      - {series: 'up{job="node", instance="a"}', values: 0x50}
      - {series: 'up{job="ml", instance="a"}', values: 1 0x50}
      - {series: 'driftwatch_build_info{job="ml", instance="a", version="1"}', values: 1 stale}
      - {series: 'up{job="driftwatch", instance="a"}', values: 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0}
    alert_rule_test:
      - eval_time: 7m
        alertname: DriftwatchDown
        exp_alerts:
          - exp_labels: {job: ml, severity: critical}
            exp_annotations:
              summary: Prometheus cannot scrape 1 of the daemons of job ml.
              description: &down >-
                A shift would go unseen. Read the daemon's log, where exit code 2 is a bad config or input; then
                Prometheus's targets page. On the same state directory it continues where it stopped.
              runbook_url: docs/runbook.md#daemon-down
          - exp_labels: {job: driftwatch, severity: critical}
            exp_annotations:
              summary: Prometheus cannot scrape 1 of the daemons of job driftwatch.
              description: *down
              runbook_url: docs/runbook.md#daemon-down

  - name: no target at all
    interval: 1m
    input_series:
      - {series: 'up{job="node"}', values: 1x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: DriftwatchDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus has no driftwatch target.
              description: *down
              runbook_url: docs/runbook.md#daemon-down
