apiVersion: v1
kind: Service
metadata:
  name: proviso-metrics
spec:
  selector: {app.kubernetes.io/name: proviso, app.kubernetes.io/component: manager}
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
