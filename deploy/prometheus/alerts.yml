groups:
  - name: adapos-alerts
    rules:
      - alert: ServerDown
        expr: up{job="adapos"} == 0 or absent(up{job="adapos"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Prometheus cannot scrape {{ or $labels.instance "any server" }}'
          runbook: docs/runbook.md#serverdown

      - alert: AntennaDown
        expr: antenna:adapos_up:newest == 0 unless on (array) array:adapos_antennas_down:whole
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: 'Antenna {{ $labels.antenna }} is down'
          runbook: docs/runbook.md#antennadown

      - alert: ArrayDown
        expr: array:adapos_antennas_down:whole
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: 'All {{ $value }} antennas of array {{ $labels.array }} are down'
          runbook: docs/runbook.md#arraydown

      - alert: AntennaInconsistent
        expr: max by (antenna, array) (adapos_antenna_inconsistent) == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: 'Antenna {{ $labels.antenna }} disagrees with the others, and is left out'
          runbook: docs/runbook.md#antennainconsistent

      - alert: TooFewAntennas
        expr: |
          sum(antenna:adapos_in_use:newest) < count(antenna:adapos_in_use:newest) / 2
          or sum(antenna:adapos_in_use:newest) < clamp_max(count(antenna:adapos_in_use:newest), 3)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: 'Too few antennas are in use: {{ $value }}'
          runbook: docs/runbook.md#toofewantennas

      - alert: NoTraffic
        expr: sum(rate(adapos_snapshots_total[1m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'No snapshot has been answered for 5 minutes'
          runbook: docs/runbook.md#notraffic

      - alert: ManyUnreliableFixes
        expr: |
          sum(increase(adapos_snapshots_total{status="unreliable"}[10m]))
          / (sum(increase(adapos_snapshots_total[10m])) >= 100) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the fixes are unreliable'
          runbook: docs/runbook.md#manyunreliablefixes

      - alert: Overloaded
        expr: |
          sum by (instance) (rate(adapos_requests_total{code="429"}[1m]))
          / sum by (instance) (rate(adapos_requests_total[1m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} refuses {{ $value | humanizePercentage }} of its requests'
          runbook: docs/runbook.md#overloaded

      - alert: ModelSwapFailed
        expr: max by (instance) (adapos_model_file_refused) == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} refused the new model file, and serves the old model'
          runbook: docs/runbook.md#modelswapfailed

      - alert: ReplicasServeDifferentModels
        expr: count(group by (model) (adapos_model_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The replicas serve {{ $value }} different models'
          runbook: docs/runbook.md#replicasservedifferentmodels

      - alert: RecordingStopped
        expr: min by (instance) (adapos_recording_up) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has stopped recording'
          runbook: docs/runbook.md#recordingstopped
