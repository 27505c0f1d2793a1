# For a scrape job named "watershed" that lists every worker.
groups:
  - name: watershed
    rules:
      - alert: WatershedNotMonitoring
        expr: absent(watershed_partitions > 0)
        for: 3m
        labels: { severity: page }
        annotations:
          summary: No worker owns a partition, so nobody's posts are being read.

      - alert: WatershedWorkerDown
        expr: up{job="watershed"} == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} is down. The last line of its log says why."

      - alert: WatershedStalled
        expr: watershed_healthy == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is making no progress. /healthz says where."

      - alert: WatershedPostsWaiting
        expr: watershed_oldest_unscored_seconds > 300
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Posts have waited over five minutes to be scored. Add a worker or cores.

      - alert: WatershedLagging
        expr: watershed_lag_events > 1000
        for: 10m
        labels: { severity: page }
        annotations:
          summary: Events are piling up in Kafka, where they will expire.

      - alert: WatershedInputLost
        # Not increase(): a worker finds this as it starts, before its first scrape.
        expr: watershed_expired_events_total > 0
        labels: { severity: page }
        annotations:
          summary: Kafka dropped events unread. Send them again, then restart this worker.

      - alert: WatershedModelRefused
        expr: watershed_model_refused == 1
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} can't load the promoted model, and keeps the one before."

      - alert: WatershedDeadLetters
        expr: increase(watershed_dead_letters_total[15m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: Events could not be read or scored. The view dead_letters has the causes.
