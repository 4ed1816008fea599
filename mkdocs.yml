site_name: streamlearn
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets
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
  - Learners:
      - command.md
      - events.md
      - neighbours.md
      - memory.md
      - metric-learning.md
      - sparse-models.md
      - topics.md
      - structured.md
      - inference.md
  - Around them:
      - input.md
      - persistence.md
      - service.md
      - event-service.md
      - scikit-learn.md
      - parallel.md
      - coming-from.md
      - upgrading.md
      - changelog.md
  - Benchmarks:
      - benchmarks.md
      - benchmarks/events.md
      - benchmarks/command.md
      - benchmarks/neighbours.md
      - benchmarks/memory.md
      - benchmarks/metrics.md
      - benchmarks/rows.md
      - benchmarks/sparse-models.md
      - benchmarks/topics.md
      - benchmarks/structured.md
      - benchmarks/production.md
  - reference.md
  - Contributing:
      - architecture.md
      - development.md
      - internals/reading.md
      - internals/events.md
      - internals/neighbours.md
      - internals/sparse-models.md
      - internals/topics.md
      - internals/files.md
      - internals/parallel.md
