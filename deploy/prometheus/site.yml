# One view of the antennas, however many replicas there are.
#
# Each replica sees only its own devices. An idle one calls every antenna up, and one whose devices have left
# keeps calling a repaired antenna down, so neither min nor max of adapos_antenna_up is right. The newest
# evidence wins: an antenna is down if a replica says so, and no replica has heard it since that outage began.
groups:
  - name: adapos-site
    rules:
      # Exists only during an outage. The 2 s allow for the replicas' clocks.
      - record: antenna:adapos_down_since_timestamp_seconds:max
        expr: |
          (max by (antenna, array) (adapos_antenna_down_since_timestamp_seconds) > 0)
          > max by (antenna, array) (adapos_antenna_last_seen_timestamp_seconds) - 2

      - record: antenna:adapos_up:newest
        expr: |
          0 * antenna:adapos_down_since_timestamp_seconds:max
          or group by (antenna, array) (adapos_antenna_up)

      # 1 if it is up, and no replica leaves it out. One that the model does not know has no series.
      - record: antenna:adapos_in_use:newest
        expr: |
          (0 * max by (antenna, array) (adapos_antenna_disabled + adapos_antenna_inconsistent > 0)
            or antenna:adapos_up:newest)
          unless on (antenna, array)
          (adapos_antenna_in_model == 0 and on (instance) adapos_model_info{model!="none"})

      - record: array:adapos_up:ratio
        expr: avg by (array) (antenna:adapos_up:newest)

      # An antenna that stands alone is labelled as its own array, but its outage is not an array's.
      - record: array:adapos_antennas_down:whole
        expr: (count by (array) (antenna:adapos_up:newest) > 1) and array:adapos_up:ratio == 0
