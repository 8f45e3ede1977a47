# Prometheus's rules for the metrics of `stackpin doctor --passive --metrics FILE`.
groups:
  - name: stackpin
    rules:
      - alert: GPUHostUnhealthy
        expr: stackpin_doctor_ok == 0
        annotations:
          summary: "stackpin doctor fails on {{ $labels.instance }}"
      # A run that hangs or is killed leaves the last file, which may be a green one.
      - alert: GPUHostUnchecked
        expr: time() - stackpin_doctor_timestamp_seconds{mode="passive"} > 600
        annotations:
          summary: "stackpin doctor has not finished on {{ $labels.instance }} for ten minutes"
      - alert: GPUHostsNotWatched
        expr: absent(stackpin_doctor_ok)
        for: 10m
        annotations:
          summary: "no host gives the metrics of stackpin doctor"
