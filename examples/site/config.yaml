# One administrator's contexts. This file usually lives in ~/.config/clusterctl.
apiVersion: clusterctl/v1alpha1
kind: Config
currentContext: cluster1
contexts:
  - name: cluster1
    cluster: cluster1
    user: ${CLUSTER_ACCOUNT:-admin}
  - name: cluster1-gentle
    cluster: cluster1
    overrides:
      fanout.max: 6
profiles:
  home:
    ssh.connectTimeout: 30s
    bmc.credential: ask
