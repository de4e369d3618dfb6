# The Job needs an account. Registering answers 404 until there is a name, which a subcontract supplies.
apiVersion: proviso.dev/v1alpha1
kind: Contract
metadata: {name: registered}
spec:
  trigger: Before
  assert: [{expr: payload.code == 201}]
  fulfil:
    - queue: accounts
      command:
        - sh
        - -c
        - |
          case $PROVISO_PAYLOAD in *'"name"'*) code=201 ;; *) code=404 ;; esac
          echo "{\"code\": $code}" > $PROVISO_RESULT
  subcontracts: [named]
  onBreach: {action: Halt}
---
apiVersion: proviso.dev/v1alpha1
kind: Contract
metadata: {name: named}
spec:
  trigger: Before
  assert: [{expr: has(payload.name)}]
  fulfil:
    - queue: accounts
      command: [sh, -c, 'echo "{\"name\": \"guest\"}" > $PROVISO_RESULT']
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: accounts}
spec:
  concurrency: 1 # enough, as a Job that waits for its steps holds no slot
  workers: {}
  defaults: {image: "busybox:1.35"}
---
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: welcome}
spec:
  queue: accounts
  contracts: [registered]
  payload: {}
  command: [sh, -c, 'echo "$PROVISO_PAYLOAD" > $PROVISO_RESULT']
