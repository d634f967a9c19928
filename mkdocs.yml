site_name: Feedline
site_description: Files on disk to training batches.
exclude_docs: "*.py"

nav:
  - index.md
  - guide.md
  - choosing.md
  - Data: [sources.md, annotations.md, images.md, archives.md, records.md, tables.md, storage.md]
  - Transforms: [ops.md, recipes.md, linked.md]
  - pytorch.md
  - training.md
  - seek-index.md
  - cli.md
  - porting.md
  - Many ranks: [scale.md, partitions.md]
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
