# Zensical reads this file. Build the site with `python docs/tools/build.py`, which first fills docs_dir.
site_name: vsumbench
site_description: Datasets, splits, scoring and baselines for video summarization
site_url: !ENV [VSUMBENCH_SITE_URL, null]
repo_url: !ENV [VSUMBENCH_REPOSITORY, null]
edit_uri: ""
use_directory_urls: false  # so that the site opens from disk
docs_dir: build/manual
strict: true

theme:
  font: false  # no requests to other hosts
  features: [content.code.copy, navigation.footer, navigation.top, search.highlight, toc.integrate]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [style.css]

plugins:
  - search
  - literate-nav  # lists the pages of a folder that nav names
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warn_missing_types: false}  # keywords of typed option groups
            docstring_section_style: list
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            line_length: 88
markdown_extensions:
  - admonition
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

nav:
  - Home: index.md
  - First steps: tutorial.md
  - Scoring:
      - scoring.md
      - benchmarks.md
      - comparing.md
      - pictures.md
      - classification.md
  - Data:
      - data.md
      - hugging-face.md
      - building.md
      - youtube.md
      - Dataset cards: datasets/
  - Models:
      - baselines.md
      - own-model.md
      - own-loop.md
      - prompting.md
      - tuning.md
      - cluster.md
      - The baselines: models/
  - Your own videos:
      - summarize.md
      - study.md
  - Leaderboards:
      - The boards: boards/index.html
      - leaderboard.md
  - Reference:
      - reference/glossary.md
      - reference/predictions.md
      - reference/protocols.md
      - reference/results.md
      - reference/output.md
      - reference/comparisons.md
      - reference/classification.md
      - reference/store.md
      - reference/splits.md
      - reference/exports.md
      - reference/builds.md
      - reference/youtube.md
      - reference/runs.md
      - reference/model-interface.md
      - reference/summaries.md
      - reference/boards.md
      - reference/commands.md
      - Python: python/
      - reference/limits.md
      - reference/performance.md
      - changelog.md
  - Development:
      - contributing.md
      - architecture.md
      - extending.md
