apiVersion: v1
kind: Namespace
metadata:
  name: proviso-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
