# shellcheck shell=bash
# A kind cluster. Source it with $root set to the checkout, and $state to the cluster's directory.

kind_name=$(basename "${state:?}" | tr '[:upper:]' '[:lower:]')
kind() { "$("${root:?}/hack/tool" sigs.k8s.io/kind@v0.33.0)" "$@" --name "$kind_name"; }

# kind_lacks: print what this machine would need.
kind_lacks() {
  docker info >/dev/null 2>&1 || echo "a running Docker engine"
  command -v kubectl >/dev/null || echo kubectl
}

kind_up() { kind create cluster --kubeconfig "$state/kubeconfig" --wait 5m >&2; }
kind_run() { exec "$@"; }
kind_load() { kind load image-archive "$1"; }
kind_down() { kind delete cluster --kubeconfig "$state/kubeconfig"; }
