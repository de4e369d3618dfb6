# Lets the manager ask who is calling for its metrics, and whether they may.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: proviso-metrics-auth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: proviso-manager}
---
# Bind this to whatever scrapes them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proviso-metrics-reader
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
