apiVersion: clusterctl/v1alpha1
kind: Cluster
metadata:
  name: cluster1
spec:
  site: example
  inventories: [cluster1]
  slurm:
    role: login
    organization: example
    defaultAccount: default
    lookBack: 1h
    exempt: "@class:service"
  groups:
    defaultSource: class
    sources:
      class: {attribute: class}
      sets:
        static:
          compute: "@class:exe,@class:gpu"
          canary: exe[0001-0002]
      # Node sets from a database, on the admin host. nodedb stands for the site's own tool.
      db:
        cacheTtl: 5m
        exec:
          role: admin
          map: [nodedb, members, $GROUP]
          all: [nodedb, nodes]
          list: [nodedb, groups]
          reverse: [nodedb, groups, --of, $NODE]
  bootPaths:
    - nodes: "@class:exe"
      path: /srv/pxesrv/boot/el9/exe/ipxe
    - nodes: "@class:gpu"
      path: /srv/pxesrv/boot/el9/diskless/ipxe
      static: true
  jobs:
    role: login
    defaults: {time: 1h}
    tools:
      stress-ng:
        slurmArgs: [--exclusive]
        options:
          --vm: {mem: 64G}
    types:
      gpu: {resources: [{name: gpu, value: 1}], modules: [cuda/12]}
  overrides:
    safety.confirmAbove: 4
  profiles:
    maintenance:
      safety.powerOnBatch: 16
