# ./dev docs gathers the pages in build/pages, and adds the references to them.
site_name: ixform
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
strict: true
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            inherited_members: true
            separate_signature: false
            show_if_no_docstring: true
            show_source: false
            show_bases: false
            filters: ["!^_", "^__(init|getitem|setitem)__$"]
            extensions: [tools/site_docstrings.py]
