# Zensical's settings. build.py adds the navigation.
site_name: clusterctl
site_description: Run an HPC cluster from a workstation
extra_css: [style.css]
extra:
  generator: false
theme:
  font: false
  icon:
    logo: lucide/server
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences
