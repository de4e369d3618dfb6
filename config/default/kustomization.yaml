namespace: proviso-system
labels:
  - pairs:
      app.kubernetes.io/name: proviso
resources:
  - ../crd
  - ../rbac
  - ../manager
