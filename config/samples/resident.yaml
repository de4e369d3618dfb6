# A server that takes 5 s to boot, and is then sent each Job as a request. Here it is busybox's httpd, and the
# payload says how the handler behaves.
apiVersion: proviso.dev/v1alpha1
kind: Contract
metadata: {name: no-writes}
spec:
  readOnly: {}
  onBreach: {action: Halt}
---
apiVersion: proviso.dev/v1alpha1
kind: Queue
metadata: {name: app}
spec:
  concurrency: 2
  contracts: [no-writes]
  defaults: {image: "busybox:1.35"}
  workers:
    min: 2
    server:
      port: 8080
      command:
        - sh
        - -c
        - |
          sleep 5
          mkdir -p /tmp/cgi-bin && cd /tmp && cat /proc/sys/kernel/random/uuid > boot
          cat > cgi-bin/index.cgi <<'HANDLER'
          #!/bin/sh
          status="200 OK"
          case $(head -c "$CONTENT_LENGTH") in
            '"crash"') killall -KILL httpd ;;
            '"hang"') sleep 1000 ;;
            '"write"') touch /report.txt ;;
            '"fail"') status="500 Internal Server Error" ;;
            '"busy"') [ "$HTTP_PROVISO_ATTEMPT" -gt 1 ] || status="429 Too Many Requests" ;;
          esac
          printf 'Status: %s\r\nRetry-After: 1\r\n\r\n' "$status"
          printf '{"job": "%s", "headers": %s, "boot": "%s"}' "$HTTP_PROVISO_JOB" "$HTTP_PROVISO_HEADERS" "$(cat /tmp/boot)"
          HANDLER
          chmod +x cgi-bin/index.cgi
          exec httpd -f -p 127.0.0.1:8080
---
apiVersion: proviso.dev/v1alpha1
kind: Job
metadata: {name: hello}
spec:
  queue: app
  headers: {from: Köln}
