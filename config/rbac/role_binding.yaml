apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: proviso-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: proviso-manager}
subjects:
  - {kind: ServiceAccount, name: proviso-manager}
