# Three stages, each a queue with its own attempts. A stage that fails for good ends in `dead-letters`.
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: extract}
spec:
  workers: {}
  defaults:
    image: "busybox:1.35"
    command: [sh, -c, 'echo "{\"rows\": $PROVISO_PAYLOAD}" > $PROVISO_RESULT']
    onSuccess:
      - {queue: transform, headers: '{"stage": "transform", "draft": null}'}
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: transform}
spec:
  workers: {}
  defaults:
    image: "busybox:1.35"
    # It fails at its first attempt, and at every attempt if there are no rows.
    command:
      - sh
      - -c
      - |
        [ "$PROVISO_PAYLOAD" != '{"rows":0}' ] || { echo "nothing to transform"; exit 1; }
        [ $PROVISO_ATTEMPT -gt 1 ] && echo "$PROVISO_PAYLOAD" > $PROVISO_RESULT
    retry: {maxAttempts: 3, backoff: {initial: 100ms}}
    onSuccess:
      - {queue: load, payload: "result.rows * 10"}
    onFailure:
      - {queue: dead-letters}
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: load}
spec:
  workers: {}
  defaults:
    image: "busybox:1.35"
    command: [sh, -c, 'echo "[$PROVISO_PAYLOAD, $PROVISO_HEADERS]" > $PROVISO_RESULT']
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: dead-letters}
spec:
  defaults: {image: "busybox:1.35", command: [sh, -c, 'echo "$PROVISO_PAYLOAD failed: $PROVISO_HEADERS"']}
---
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: monday}
spec:
  queue: extract
  payload: 7
  headers: {trace: abc, draft: "yes"}
---
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: holiday}
spec:
  queue: extract
  payload: 0
