# Every setting that squarepeg documents.
namespace: ${LAB_NAMESPACE:-lab}
mode: job
cleanup: ${CLEANUP:-false}
timeout: "60"
quiet: true
allow_host_path_mounts: true
split_streams: false
defaults:
  cpus: "0.5"
  memory: 2g
  image_pull_policy: IfNotPresent
  workdir: /work
  env: {my_version: 1.10}
volumes:
  refdata:
    persistentVolumeClaim: {claimName: "${CLAIM:-refdata}", readOnly: true}
  keys:
    secret: {secretName: keys, defaultMode: 0400}
kubernetes:
  metadata:
    labels: {cost_centre: hpc}
job:
  spec: {ttlSecondsAfterFinished: 3600}
profiles:
  big_gpu:
    allow_host_path_mounts: false
    defaults: {cpus: "8", memory: 32g}
