resources:
  - namespace.yaml
  - deployment.yaml
  - metrics_service.yaml
