site_name: mesa_sociallearn
theme:
  name: readthedocs
extra_css: [tables.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            inherited_members: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - Social learning: [learning.md, graphs.md, theory.md, plans.md, ensembles.md, custom-agents.md, trust.md]
  - Spins: [ising.md, ising-sampling.md, estimation.md, symptom-networks.md, fitted-models.md, peer-effects.md, experiments.md]
  - Tools: [files.md, checkpoints.md, scenarios.md, studies.md, figures.md, app.md, components.md]
  - Reference: [api.md, limits.md, performance.md, papers.md, architecture.md]
