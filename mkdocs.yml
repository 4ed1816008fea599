site_name: streamlearn
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - input.md
  - neighbours.md
  - memory.md
  - metric-learning.md
  - sparse-models.md
  - topics.md
  - structured.md
  - inference.md
  - persistence.md
  - service.md
  - upgrading.md
  - parallel.md
  - coming-from.md
  - Benchmarks:
      - benchmarks.md
      - benchmarks/neighbours.md
      - benchmarks/memory.md
      - benchmarks/metrics.md
      - benchmarks/rows.md
      - benchmarks/sparse-models.md
      - benchmarks/topics.md
      - benchmarks/structured.md
      - benchmarks/production.md
  - reference.md
  - architecture.md
  - development.md
