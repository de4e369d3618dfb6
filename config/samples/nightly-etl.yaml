# Every night: find the customers, export each, 2 at a time for each region, and report on the whole.
apiVersion: proviso.dev/v1alpha1
kind: Schedule
metadata: {name: nightly}
spec:
  cron: "30 2 * * *"
  timeZone: Europe/Berlin
  jobTemplate:
    spec:
      queue: export
      contracts: [has-customers, done-by-morning]
      forEach: {items: payload.customers, group: '"region-" + string(item % 5)'}
      command: [sh, -c, 'echo $((PROVISO_PAYLOAD * 2)) > $PROVISO_RESULT']
      onSuccess:
        - {queue: report, payload: '{"exported": size(result)}'}
      onFailure:
        - {queue: pager}
---
apiVersion: proviso.dev/v1alpha1
kind: Contract
metadata: {name: has-customers}
spec:
  trigger: Before
  assert: [{expr: has(payload.customers)}]
  fulfil:
    - queue: export # on a worker, where a result can have 64 KiB
      command: [sh, -c, 'echo "{\"customers\": [$(seq -s, 1 2000)]}" > $PROVISO_RESULT']
  onBreach: {action: Halt}
---
apiVersion: proviso.dev/v1alpha1
kind: Contract
metadata: {name: done-by-morning}
spec:
  duration: {max: 4h, from: Started}
  onBreach: {notify: pager}
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: export}
spec:
  concurrency: 16
  groups: {concurrency: 2}
  maxPending: 100
  workers: {}
  defaults: {image: "busybox:1.35"}
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: report}
spec:
  defaults: {image: "busybox:1.35", command: [sh, -c, 'echo "Report: $PROVISO_PAYLOAD"']}
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: pager}
spec:
  defaults: {image: "busybox:1.35", command: [sh, -c, 'echo "Page: $PROVISO_HEADERS"']}
