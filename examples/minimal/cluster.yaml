# The least that runs commands and switches power: one Site and one NodeInventory.
apiVersion: clusterctl/v1alpha1
kind: Site
metadata:
  name: minimal
spec:
  naming:
    bmcPrefix: bmc-
  credentials:
    bmc:
      username: admin
      password: {prompt: true}
  bmc:
    credential: bmc
---
apiVersion: clusterctl/v1alpha1
kind: NodeInventory
spec:
  nodes:
    - {nodes: "node[01-08]", rack: R01}
    - {nodes: "node[09-16]", rack: R02}
