# A diamond, written from its end: the order of the files does not matter.
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: publish}
spec:
  dependsOn: [test, migrate]
  image: "busybox:1.35"
  command: [sh, -c, 'echo "$PROVISO_INPUTS" > $PROVISO_RESULT']
---
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: test}
spec:
  dependsOn: [build]
  image: "busybox:1.35"
  command: [sh, -c, 'echo "{\"tested\": $PROVISO_INPUTS}" > $PROVISO_RESULT']
---
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: migrate}
spec:
  dependsOn: [build]
  skipIf: "!inputs.build.schemaChanged"
  image: "busybox:1.35"
  command: [echo, migrating]
---
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: build}
spec:
  image: "busybox:1.35"
  command: [sh, -c, 'echo "{\"schemaChanged\": false}" > $PROVISO_RESULT']
