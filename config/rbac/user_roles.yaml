# These join Kubernetes's own view, edit and admin roles. The right to create any of these kinds equals the
# right to create pods, which edit and admin already give.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proviso-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [proviso.dev]
    resources: [jobs, queues, contracts, schedules, jobs/status, queues/status, contracts/status, schedules/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proviso-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [proviso.dev]
    resources: [jobs, queues, contracts, schedules]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
