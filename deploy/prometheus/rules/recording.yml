# One share and one verdict per model, segment and class, however many workers feed it.
#
# Workers are the targets whose labels differ only in `instance` and `pod`. Every other target label
# (job, namespace, team) keeps deployments apart and reaches the alerts.
groups:
  - name: driftwatch.merge
    rules:
      # Records a second behind each worker's estimate. The rate of windowed records is too lumpy where
      # windows are rare, so there it is the segment's part of all accepted records. The last term is
      # never zero, so that an idle model keeps its share instead of turning into NaN.
      - record: driftwatch:worker_records:rate10m
        expr: |
          (
            (rate(driftwatch_windowed_records_total[10m]) > 0 and increase(driftwatch_windows_total[10m]) >= 5)
            or
            driftwatch_windowed_records_total
              / ignoring (segment) group_left () (driftwatch_windowed_records_total{segment=""} > 0)
              * ignoring (segment) group_left rate(driftwatch_records_total[10m]) > 0
            or
            clamp_min(driftwatch_window_records, 1) * 1e-9
          )
          and driftwatch_last_window_timestamp_seconds

      # Each worker's part of a stream's traffic. The parts sum to 1.
      - record: driftwatch:worker_weight:ratio
        expr: |
          driftwatch:worker_records:rate10m
            / ignoring (instance, pod) group_left sum without (instance, pod) (driftwatch:worker_records:rate10m)

      - record: driftwatch:prevalence:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_prevalence_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:prevalence_lower:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_prevalence_lower_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:prevalence_upper:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_prevalence_upper_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:evidence_prevalence:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_evidence_prevalence_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:predicted_prevalence:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_predicted_prevalence_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:baseline_prevalence:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_baseline_prevalence_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
      # A worker that has yet to be upgraded compares with its baseline, and must still alert.
      - record: driftwatch:expected_prevalence:ratio
        expr: |
          sum without (instance, pod) (
            (driftwatch_expected_prevalence_ratio or driftwatch_baseline_prevalence_ratio)
              * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:quantified_prevalence:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_quantified_prevalence_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:tolerance:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_tolerance_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)

      # Not every worker has audit labels, or records of every version.
      - record: driftwatch:audited_prevalence:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_audited_prevalence_ratio * ignoring (class) group_left driftwatch:worker_weight:ratio)
          / sum without (instance, pod) (
            driftwatch_audited_prevalence_ratio ^ 0 * ignoring (class) group_left driftwatch:worker_weight:ratio)
      - record: driftwatch:worker_version_weight:ratio
        expr: driftwatch_version_share_ratio * ignoring (version) group_left driftwatch:worker_weight:ratio > 0
      - record: driftwatch:version_share:ratio
        expr: sum without (instance, pod) (driftwatch:worker_version_weight:ratio)
      - record: driftwatch:version_prevalence:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_version_prevalence_ratio * ignoring (class) group_left driftwatch:worker_version_weight:ratio)
          / ignoring (class) group_left driftwatch:version_share:ratio

      # The part of the traffic whose workers see the class up, less the part that sees it down.
      - record: driftwatch:shift_votes:ratio
        expr: |
          sum without (instance, pod) (
            driftwatch_shift_detected
              * sgn(
                driftwatch_evidence_prevalence_ratio
                  - (driftwatch_expected_prevalence_ratio or driftwatch_baseline_prevalence_ratio))
              * ignoring (class) group_left driftwatch:worker_weight:ratio)

      # "Any worker" would raise more false alarms with every worker added; a majority raises fewer. A
      # minority is enough only when it pulls the whole merged interval beyond the tolerance.
      - record: driftwatch:shift_detected:bool
        expr: |
          group without () (
            abs(driftwatch:shift_votes:ratio) > 0.5
            or
            driftwatch:shift_votes:ratio > 0
              and driftwatch:prevalence_lower:ratio - driftwatch:expected_prevalence:ratio > driftwatch:tolerance:ratio
            or
            driftwatch:shift_votes:ratio < 0
              and driftwatch:expected_prevalence:ratio - driftwatch:prevalence_upper:ratio > driftwatch:tolerance:ratio
          )
          or 0 * abs(driftwatch:shift_votes:ratio)

      - record: driftwatch:misfit_detected:bool
        expr: sum without (instance, pod) (driftwatch_misfit_detected * driftwatch:worker_weight:ratio) > bool 0.5

      # Smoothed, or a moment's backlog every few minutes would restart the shift alert's wait for ever.
      - record: driftwatch:catching_up:bool
        expr: |
          avg without (instance, pod) (avg_over_time(driftwatch_catching_up[5m]) and driftwatch_catching_up)
            >= bool 0.5

      # When the last window closed or, before the first, when the model was first seen. The rule reads
      # its own past, so that restarting the daemon does not restart the wait.
      - record: driftwatch:waiting_since:timestamp_seconds
        expr: |
          max without (instance, pod) (driftwatch_last_window_timestamp_seconds{segment=""})
          or
          last_over_time(driftwatch:waiting_since:timestamp_seconds[1h]) and driftwatch:catching_up:bool
          or
          0 * driftwatch:catching_up:bool + time()

      # Two minutes of grace, or a window that closes on the limit would look stale until the next scrape.
      - record: driftwatch:stale:bool
        expr: |
          time() - driftwatch:waiting_since:timestamp_seconds
            > bool max without (instance, pod) (driftwatch_stale_after_seconds) + 120

      # The streams whose last window tells of now: not those of a model that is stale or catching up, nor a
      # segment that has gone quiet.
      - record: driftwatch:current:info
        expr: |
          group without (instance, pod) (driftwatch:worker_weight:ratio unless driftwatch_segment_quiet == 1)
            unless ignoring (segment) (driftwatch:catching_up:bool == 1 or driftwatch:stale:bool == 1)

  - name: driftwatch.health
    rules:
      # The page of the worker that has read the most of each model.
      - record: driftwatch:page:info
        expr: |
          group without (instance, pod) (
            topk without (instance, pod) (1, driftwatch_records_total)
              * ignoring (model, url) group_left (url) driftwatch_page_info)

      # Records for a model that is not monitored are no fault.
      - record: driftwatch:records_dropped:increase30m
        expr: sum without (instance, pod) (increase(driftwatch_records_dropped_total{reason!="other_model"}[30m]))

      # Records that name no model are set against all that the deployment accepted.
      - record: driftwatch:records_accepted:increase30m
        expr: |
          sum without (instance, pod) (increase(driftwatch_records_total[30m]))
          or sum without (instance, pod, model) (increase(driftwatch_records_total[30m]))

      # A target is driftwatch if its job is named so, or if it said so in the last day.
      - record: driftwatch:up
        expr: |
          up{job=~".*driftwatch.*"}
          or up and ignoring (version) last_over_time(driftwatch_build_info[1d])
