site_name: Feedline
site_description: Files on disk to training batches.
exclude_docs: "*.py"

nav:
  - index.md
  - Tasks:
      - classification.md
      - self-supervised.md
      - detection.md
      - segmentation.md
      - tables.md
      - Archives and records: [archives.md, records.md]
      - many-gpus.md
      - pytorch.md
      - porting.md
      - troubleshooting.md
  - Reference:
      - guide.md
      - choosing.md
      - sources.md
      - storage.md
      - ops.md
      - images.md
      - seek-index.md
      - training.md
      - cli.md
      - performance.md
      - reliability.md
      - architecture.md
      - api.md

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            merge_init_into_class: true

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  anchors: warn
  unrecognized_links: warn
