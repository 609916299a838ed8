# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [site.yml, alerts.yml]
evaluation_interval: 15s
group_eval_order: [adapos-site, adapos-alerts]

tests:
  - name: one antenna fails, then its whole array, and then all return
    interval: 1m
    input_series:
      - {series: 'adapos_antenna_up{instance="r0",antenna="a0",array="north"}', values: 1 0 0 0 0 1 1}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a1",array="north"}', values: 1 1 1 0 0 1 1}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a2",array="a2"}', values: 1 1 1 0 0 1 1}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a3",array="a3"}', values: 1x6}
      - {series: 'adapos_antenna_down_since_timestamp_seconds{instance="r0",antenna="a0",array="north"}', values: 0 50x3 0 0}
      - {series: 'adapos_antenna_down_since_timestamp_seconds{instance="r0",antenna="a1",array="north"}', values: 0x2 170 170 0 0}
      - {series: 'adapos_antenna_down_since_timestamp_seconds{instance="r0",antenna="a2",array="a2"}', values: 0x2 170 170 0 0}
      - {series: 'adapos_antenna_last_seen_timestamp_seconds{instance="r0",antenna="a0",array="north"}', values: 0 50x3 300 360}
      - {series: 'adapos_antenna_last_seen_timestamp_seconds{instance="r0",antenna="a1",array="north"}', values: 0 60 120 170 170 300 360}
      - {series: 'adapos_antenna_last_seen_timestamp_seconds{instance="r0",antenna="a2",array="a2"}', values: 0 60 120 170 170 300 360}
    alert_rule_test:
      - {eval_time: 75s, alertname: AntennaDown}
      - eval_time: 2m
        alertname: AntennaDown
        exp_alerts:
          - exp_labels: {severity: warning, antenna: a0, array: north}
            exp_annotations: {summary: Antenna a0 is down, runbook: "docs/runbook.md#antennadown"}
      - {eval_time: 2m, alertname: ArrayDown}
      - {eval_time: 2m, alertname: TooFewAntennas}
      - eval_time: 4m
        alertname: AntennaDown
        exp_alerts:
          - exp_labels: {severity: warning, antenna: a2, array: a2}
            exp_annotations: {summary: Antenna a2 is down, runbook: "docs/runbook.md#antennadown"}
      - eval_time: 4m
        alertname: ArrayDown
        exp_alerts:
          - exp_labels: {severity: warning, array: north}
            exp_annotations: {summary: All 2 antennas of array north are down, runbook: "docs/runbook.md#arraydown"}
      - eval_time: 4m
        alertname: TooFewAntennas
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Too few antennas are in use: 1", runbook: "docs/runbook.md#toofewantennas"}
      - {eval_time: 5m, alertname: AntennaDown}
      - {eval_time: 5m, alertname: ArrayDown}
      - {eval_time: 5m, alertname: TooFewAntennas}

  - name: of two replicas that disagree, the one with the newer evidence is believed
    interval: 1m
    input_series:
      # r1 heard a0 before r0 lost it, and a1 after r0 lost it.
      - {series: 'adapos_antenna_up{instance="r0",antenna="a0",array="north"}', values: 0x2}
      - {series: 'adapos_antenna_up{instance="r1",antenna="a0",array="north"}', values: 1x2}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a1",array="north"}', values: 0x2}
      - {series: 'adapos_antenna_up{instance="r1",antenna="a1",array="north"}', values: 1x2}
      - {series: 'adapos_antenna_down_since_timestamp_seconds{instance="r0",antenna="a0",array="north"}', values: 20x2}
      - {series: 'adapos_antenna_down_since_timestamp_seconds{instance="r1",antenna="a0",array="north"}', values: 0x2}
      - {series: 'adapos_antenna_down_since_timestamp_seconds{instance="r0",antenna="a1",array="north"}', values: 20x2}
      - {series: 'adapos_antenna_down_since_timestamp_seconds{instance="r1",antenna="a1",array="north"}', values: 0x2}
      - {series: 'adapos_antenna_last_seen_timestamp_seconds{instance="r0",antenna="a0",array="north"}', values: 19x2}
      - {series: 'adapos_antenna_last_seen_timestamp_seconds{instance="r1",antenna="a0",array="north"}', values: 10x2}
      - {series: 'adapos_antenna_last_seen_timestamp_seconds{instance="r0",antenna="a1",array="north"}', values: 19x2}
      - {series: 'adapos_antenna_last_seen_timestamp_seconds{instance="r1",antenna="a1",array="north"}', values: 30x2}
    promql_expr_test:
      - expr: antenna:adapos_up:newest
        eval_time: 1m
        exp_samples:
          - {labels: 'antenna:adapos_up:newest{antenna="a0",array="north"}', value: 0}
          - {labels: 'antenna:adapos_up:newest{antenna="a1",array="north"}', value: 1}

  - name: an antenna is inconsistent on one replica, and recovers
    interval: 1m
    input_series:
      - {series: 'adapos_antenna_inconsistent{instance="r0",antenna="a0",array="north"}', values: 0 1 1 0}
      - {series: 'adapos_antenna_inconsistent{instance="r1",antenna="a0",array="north"}', values: 0x3}
      - {series: 'adapos_antenna_inconsistent{instance="r0",antenna="a1",array="north"}', values: 0x3}
    alert_rule_test:
      - {eval_time: 75s, alertname: AntennaInconsistent}
      - eval_time: 2m
        alertname: AntennaInconsistent
        exp_alerts:
          - exp_labels: {severity: warning, antenna: a0, array: north}
            exp_annotations:
              summary: Antenna a0 disagrees with the others, and is left out
              runbook: docs/runbook.md#antennainconsistent
      - {eval_time: 3m, alertname: AntennaInconsistent}

  - name: a site of two antennas has enough while both are up
    interval: 1m
    input_series:
      - {series: 'adapos_antenna_up{antenna="a0",array="a0"}', values: 1x2}
      - {series: 'adapos_antenna_up{antenna="a1",array="a1"}', values: 1x2}
    alert_rule_test:
      - {eval_time: 2m, alertname: TooFewAntennas}

  - name: antennas that are left out, or that the model does not know, are up but of no use
    interval: 1m
    input_series:
      - {series: 'adapos_model_info{instance="r0",model="3f9c1a7e"}', values: 1x5}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a0",array="a0"}', values: 1x5}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a1",array="a1"}', values: 1x5}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a2",array="a2"}', values: 1x5}
      - {series: 'adapos_antenna_up{instance="r0",antenna="a3",array="a3"}', values: 1x5}
      - {series: 'adapos_antenna_up{instance="r0",antenna="new",array="new"}', values: 1x5}
      - {series: 'adapos_antenna_in_model{instance="r0",antenna="new",array="new"}', values: 0x5}
      - {series: 'adapos_antenna_disabled{instance="r0",antenna="a0",array="a0"}', values: 1x5}
      - {series: 'adapos_antenna_inconsistent{instance="r0",antenna="a0",array="a0"}', values: 0x5}
      - {series: 'adapos_antenna_disabled{instance="r0",antenna="a1",array="a1"}', values: 0x5}
      - {series: 'adapos_antenna_inconsistent{instance="r0",antenna="a1",array="a1"}', values: 0x2 1x2}
    alert_rule_test:
      - {eval_time: 2m, alertname: TooFewAntennas}
      - eval_time: 4m
        alertname: TooFewAntennas
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Too few antennas are in use: 2", runbook: "docs/runbook.md#toofewantennas"}

  - name: traffic has stopped only when every replica is idle
    interval: 15s
    input_series:
      - {series: 'adapos_snapshots_total{instance="r0",status="ok"}', values: 0+10x40 400x40}
      - {series: 'adapos_snapshots_total{instance="r1",status="ok"}', values: 0x80}
    alert_rule_test:
      - {eval_time: 14m, alertname: NoTraffic}
      - eval_time: 17m
        alertname: NoTraffic
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No snapshot has been answered for 5 minutes, runbook: "docs/runbook.md#notraffic"}

  - name: unreliable fixes are weighed over the whole site
    interval: 1m
    input_series:
      - {series: 'adapos_snapshots_total{instance="r0",status="ok"}', values: 0+75x40}
      - {series: 'adapos_snapshots_total{instance="r1",status="unreliable"}', values: 0+5x19 100+25x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: ManyUnreliableFixes}
      - eval_time: 35m
        alertname: ManyUnreliableFixes
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 25% of the fixes are unreliable, runbook: "docs/runbook.md#manyunreliablefixes"}

  - name: a handful of unreliable fixes on a quiet site is no alarm
    interval: 1m
    input_series:
      - {series: 'adapos_snapshots_total{status="unreliable"}', values: 0+2x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: ManyUnreliableFixes}

  - name: one overloaded replica is not hidden by a busier one
    interval: 15s
    input_series:
      - {series: 'adapos_requests_total{instance="r0",code="200"}', values: 0+90x20}
      - {series: 'adapos_requests_total{instance="r0",code="429"}', values: 0+10x20}
      - {series: 'adapos_requests_total{instance="r1",code="200"}', values: 0+9000x20}
      - {series: 'adapos_requests_total{instance="r1",code="429"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: Overloaded}
      - eval_time: 4m
        alertname: Overloaded
        exp_alerts:
          - exp_labels: {severity: critical, instance: r0}
            exp_annotations: {summary: r0 refuses 10% of its requests, runbook: "docs/runbook.md#overloaded"}

  - name: one replica refuses a model that the other takes, until the file is mended
    interval: 1m
    input_series:
      - {series: 'adapos_model_file_refused{instance="r0"}', values: 0 1x7 0x2}
      - {series: 'adapos_model_file_refused{instance="r1"}', values: 0x11}
      - {series: 'adapos_model_info{instance="r0",model="old"}', values: 1x8 stale}
      - {series: 'adapos_model_info{instance="r0",model="new"}', values: _x9 1x2}
      - {series: 'adapos_model_info{instance="r1",model="new"}', values: 1x11}
    alert_rule_test:
      - eval_time: 2m
        alertname: ModelSwapFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: r0}
            exp_annotations:
              summary: r0 refused the new model file, and serves the old model
              runbook: docs/runbook.md#modelswapfailed
      - {eval_time: 2m, alertname: ReplicasServeDifferentModels}
      - eval_time: 7m
        alertname: ReplicasServeDifferentModels
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The replicas serve 2 different models
              runbook: docs/runbook.md#replicasservedifferentmodels
      - {eval_time: 10m, alertname: ModelSwapFailed}
      - {eval_time: 10m, alertname: ReplicasServeDifferentModels}

  - name: a server stops answering, and then leaves the DNS
    interval: 1m
    input_series:
      - {series: 'up{job="adapos",instance="r0"}', values: 1 1 0 0 0 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: ServerDown}
      - eval_time: 4m
        alertname: ServerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: adapos, instance: r0}
            exp_annotations: {summary: Prometheus cannot scrape r0, runbook: "docs/runbook.md#serverdown"}
      - eval_time: 7m
        alertname: ServerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: adapos}
            exp_annotations: {summary: Prometheus cannot scrape any server, runbook: "docs/runbook.md#serverdown"}

  - name: the recording reaches its cap
    interval: 1m
    input_series:
      - {series: 'adapos_recording_up{instance="r0"}', values: 1 1 1 0 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: RecordingStopped}
      - eval_time: 5m
        alertname: RecordingStopped
        exp_alerts:
          - exp_labels: {severity: warning, instance: r0}
            exp_annotations: {summary: r0 has stopped recording, runbook: "docs/runbook.md#recordingstopped"}
