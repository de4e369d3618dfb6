# shellcheck shell=bash
# Fetches the programs of a Kubernetes cluster into bin/cluster, once. Source it with $root set to the checkout.

kubernetes_version=${KUBERNETES_VERSION:-1.34.3}
programs=${root:?}/bin/cluster/$kubernetes_version

# get_control_plane: the Kubernetes programs from conda-forge, and etcd from its Go module, since the packaged
# one is older than Kubernetes is tested with.
get_control_plane() {
  mkdir -p "$programs/bin"
  if [ ! -x "$programs/bin/kube-apiserver" ]; then
    echo "Fetching Kubernetes $kubernetes_version" >&2
    rm -rf "$programs/conda"
    micromamba create --yes --quiet --prefix "$programs/conda" --override-channels --channel conda-forge \
      "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" >&2
    ln -sf "$programs"/conda/bin/kube* "$programs/bin/"
  fi
  if [ ! -x "$programs/bin/etcd" ]; then
    echo "Building etcd" >&2
    go -C "$root/hack/etcd" build -o "$programs/bin/etcd" go.etcd.io/etcd/server/v3
  fi
}

# get_runtime: Debian's container runtime, unpacked rather than installed.
get_runtime() {
  [ ! -x "$programs/bin/containerd" ] || return 0
  echo "Fetching containerd" >&2
  local debs=$programs/debs package
  rm -rf "$debs" && mkdir -p "$debs"
  apt-get update -qq
  (cd "$debs" && apt-get -qq -o APT::Sandbox::User=root download busybox-static containerd containernetworking-plugins runc)
  for package in "$debs"/*.deb; do dpkg-deb --extract "$package" "$debs/files"; done
  ln -sfn "$debs/files/usr/lib/cni" "$programs/cni"
  for program in busybox runc ctr containerd-shim-runc-v2 containerd; do
    ln -sf "$(find "$debs/files" -type f -path "*bin/$program" -print -quit)" "$programs/bin/$program"
  done
}
