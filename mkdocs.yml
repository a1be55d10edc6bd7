site_name: pyomo_svm
site_description: Support vector machines as Pyomo blocks, with explicit constraints and certified duals
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - models.md
  - linear-models.md
  - multipliers.md
  - constraints.md
  - embedding.md
  - solvers.md
  - performance.md
  - estimators.md
  - paper.md
  - api.md
  - architecture.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # The signatures carry the types.
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_source: false
