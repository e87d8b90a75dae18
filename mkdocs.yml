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
  features: [content.code.copy, navigation.footer, navigation.top, search.highlight]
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
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

nav:
  - Home: index.md
  - First steps: tutorial.md
  - Scoring:
      - Score predictions: scoring.md
      - Prediction files: predictions.md
      - Compare methods, make a paper's table: comparing.md
      - Plots and reports: pictures.md
      - Judge summaries by classification: classification.md
  - Data:
      - Get datasets and features: data.md
      - Newer benchmarks: benchmarks.md
      - Splits: splits.md
      - Hugging Face: hugging-face.md
      - Build a dataset: building.md
      - Collect from YouTube: youtube.md
      - Dataset cards: datasets/
  - Training:
      - Train a baseline: baselines.md
      - Train your own model: own-model.md
      - Prompt a language model: prompting.md
      - Tune: tuning.md
      - Summarize a video: summarize.md
      - Run a user study: study.md
      - Use a cluster: cluster.md
      - Models: models/
  - Leaderboards:
      - The boards: boards/index.html
      - Submit and check: leaderboard.md
  - Reference:
      - Glossary: glossary.md
      - Limits: limits.md
      - Commands: reference/commands.md
      - Python: python/
      - Performance: performance.md
      - Changelog: changelog.md
  - Development:
      - Contributing: contributing.md
      - Architecture: architecture.md
      - Extending: extending.md
