# A site that uses every field. Most are optional: ../minimal shows how little is needed.
apiVersion: clusterctl/v1alpha1
kind: Site
metadata:
  name: example
  description: The example computing centre
  labels: {room: north}
spec:
  domains:
    hpc: hpc.example.org
    mgmt: mgmt.example.org
  networks:
    hpc: 192.0.2.0/24
    mgmt: 198.51.100.0/24

  naming:
    bmcPrefix: bmc-
    rules:
      - match: {prefixes: [exe, gpu]}
        fqdn: "{name}.{domains.hpc}"
        bmc: "{name}.{domains.mgmt}"
      - match: {pattern: "(wlm|login)[0-9]+"}
        fqdn: "{name}.{domains.hpc}"
        bmc: "{bmcPrefix}{name}.{domains.mgmt}"

  hosts:
    gate:
      host: gate.example.org
      description: The way in from outside
      controlMaster: true
    login:
      host: login01.hpc.example.org
      proxyJump: gate
      forwardAgent: false
      forwardX11: true
    admin:
      host: admin01.mgmt.example.org
      user: root
      proxyJump: gate
      options: {Compression: "yes"}
    fabric:
      host: ufm01.mgmt.example.org
      proxyJump: admin
      legacyAlgorithms: true

  credentials:
    bmc:
      username: admin
      password:
        secretRef: {name: example, key: bmc-password}
    bmc-vendor2:
      username: root
      password: {ageFile: secrets/bmc-vendor2.age}
    pdu:
      username: admin
      password: {command: [pass, show, hpc/pdu]}
    monitoring:
      username: monitor
      password: {fromEnv: BMC_PASSWORD}
    spare:
      username: admin
      password: {file: ~/.config/clusterctl/spare-password}
    ask:
      username: admin
      password: {prompt: true}

  ssh:
    knownHostsFile: known_hosts
    strictHostKeyChecking: true
    include: [~/.ssh/config, /etc/ssh/ssh_config]
    connectTimeout: 10s
    connectionAttempts: 2
    serverAliveInterval: 60s
    serverAliveCountMax: 3
    controlPath: ~/.ssh/clusterctl-%C
    controlPersist: 5m
    sendEnv: [LANG]
    options: {IdentitiesOnly: "yes"}
    legacyKeyTypes: false
    binary: ssh
    proxyJump: gate
    transport: auto
    keepConnections: 2m
    port: 22
    connectBy: name

  fanout:
    max: 64
    connectTimeout: 5s
    commandTimeout: 30m
    gateways:
      - {roles: [admin], nodes: "@class:gpu", python: python3}

  safety:
    protectedHosts: [wlm01, "@rack:R01"]
    confirmAbove: 8
    slurmAware: true
    powerOnBatch: 8
    powerOnStagger: 5s

  bmc:
    credential: bmc
    order: [redfish, ipmi]
    powerTimeout: 2m
    redfish:
      tlsVerify: false
      caFile: bmc-authority.pem
      pinStore: bmc-pins.json
      minTlsVersion: 1.2
      timeout: 30s
      maxConcurrent: 256
      systemPath: /redfish/v1/Systems/1
      port: 443
      via: admin
    ipmi:
      via: admin
      backend: ipmipower
      driver: LAN_2_0
      ipmipowerPath: /usr/sbin/ipmipower
      ipmitoolPath: /usr/bin/ipmitool
      timeout: 60s
      maxConcurrent: 64
      port: 623
      cipherSuite: 17
      workarounds: [opensesspriv]
      bootMode: uefi
    vendors:
      vendor2:
        credential: bmc-vendor2
        order: [redfish]
        resetTypes: ["On", ForceOff, GracefulShutdown, ForceRestart]
        systemPath: /redfish/v1/Systems/System_0
        minTlsVersion: 1.3
        tlsVerify: true
        bootMode: legacy
    pdu:
      nameFormat: pdu%s-%s
      domain: mgmt.example.org
      user: admin
      credential: pdu

  tunnels:
    mgmt:
      description: The BMCs and power strips
      remote: admin
      user: root
      subnets: [mgmt]
      excludes: ["{workstation.host}", "{workstation.addresses.vpn}"]
      dns: true
      method: nat
      options: [--no-latency-control]

  services:
    dhcp:
      role: admin
      format: isc
      configPath: /etc/dhcp/dhcpd.conf
      cacheTtl: 2m
      logPath: /var/log/syslog
      interface: eth1
    pxesrv:
      role: admin
      root: /srv/pxesrv
      bootPath: /srv/pxesrv/boot
      staticSuffix: .static
      logPath: /var/log/pxesrv.log
      repoPath: /srv/pxesrv/boot
    tftp:
      role: admin
      root: /srv/tftp
      grubPath: /srv/tftp/grub
      logPath: /var/log/syslog
    http:
      role: admin
      root: /srv/www
      baseUrl: http://admin01.mgmt.example.org
      ipxePath: /srv/www/ipxe
      logPath: /var/log/nginx/access.log
      repoPath: /srv/www/boot
    cinc:
      binary: cinc-solo
      soloConfigPath: /etc/cinc/solo
      url: http://admin01.mgmt.example.org/cinc/cookbooks.tar.gz
      runList: role[node]
      user: root
      secrets:
        - target: /etc/munge/munge.key
          secretRef: {name: example, key: munge-key}
          mode: "0400"
          owner: munge
          group: munge
        - target: /etc/krb5.keytab
          source: secrets/{name}.keytab.age
          nodes: "@class:service"
    reinstall:
      user: root
      identity: ~/.ssh/id_ed25519
      check: [test, -e, /run/first-boot]
      timeout: 1h
      pollInterval: 15s
    fabric:
      role: fabric
      guidFormat: mellanox
      minRate: 100
    dns:
      server: 198.51.100.53
      timeout: 5s
      maxConcurrent: 16
      aliases: [login.hpc.example.org]

  jobs:
    role: login
    defaults:
      scheduler: slurm
      name: job
      cpu: 1
      mem: 4G
      time: "1:00:00"
      queue: main
      priority: 0
      shell: /bin/bash
      useCwd: true
      inheritEnv: true
      stdout: "%N.%J.out"
      stderr: "%N.%J.err"
      modulesPath: [/opt/modulefiles]
    tools:
      make:
        cpu: 8
        modules: [gcc]
        envVars: {LANG: C.UTF-8}
        envPrepend: {PATH: /opt/tools/bin}
        envAppend: {MANPATH: /opt/tools/man}
        options:
          check: {time: 4h}
    types:
      gpu:
        workdir: /scratch
        image: registry.example.org/train:1
        resources: [{name: gpu, value: 1}]
        slurmArgs: [--exclusive]
        sgeArgs: [-R, "y"]
        pbsArgs: [-r, "n"]
      billed:
        rawArgs: [-A, project1]
    schedulers:
      slurm:
        mergeOutput: false
        purgeModules: true
        silentModules: true
        moduleInitScript: /etc/profile.d/modules.sh
        unsetVars: [DISPLAY]
      sge:
        parallelEnvironment: smp
        memoryResource: mem_free
        timeResource: h_rt
        expandMakeflags: true
      pbs:
        chunkResources: [ngpus]
      kubernetes:
        namespace: batch
        mode: job
        cleanup: true
        timeout: 300
        quiet: false
        allowHostPathMounts: false
        defaults:
          cpus: 0.5
          memory: 2g
          imagePullPolicy: IfNotPresent
          workdir: /work
          env: {TZ: UTC}
        volumes:
          data:
            persistentVolumeClaim: {claimName: data}
        kubernetes:
          spec: {serviceAccountName: batch}
        job:
          spec: {backoffLimit: 0}

  profiles:
    home:
      ssh.options: {Compression: "yes"}
