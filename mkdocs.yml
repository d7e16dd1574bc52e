site_name: sktopic
site_description: Fast topic models for scikit-learn
nav:
  - index.md
  - Models:
      - lda.md
      - author-topic.md
      - dmr.md
      - lsa.md
  - Using them:
      - choosing.md
      - authors-and-metadata.md
      - reading.md
      - plots.md
      - languages.md
      - large-corpora.md
      - saving.md
      - limits.md
      - migrating.md
  - How it works:
      - performance.md
      - correctness.md
      - architecture.md
  - api.md
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options:
              warn_missing_types: false
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
