site_name: tfshapecheck
strict: true
nav:
  - index.md
  - adopting.md
  - commands.md
  - contracts.md
  - specs.md
  - errors.md
  - where-checks-run.md
  - keras.md
  - ops.md
  - verify.md
  - findings.md
  - watching.md
  - native.md
  - migrating.md
  - speed.md
  - reference.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 2
            docstring_options:
              warn_missing_types: false
